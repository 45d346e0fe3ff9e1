"""A Comparison of Two Methods for Computing IRT Scores From the Number-Correct Score.

doi:10.1177/0146621615601081
"""
