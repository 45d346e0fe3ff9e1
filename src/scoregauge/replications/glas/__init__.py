"""Glas, C. A. W. (2019). Reliability issues in high-stakes educational tests. In Theoretical and
Practical Advances in Computer-based Educational Measurement (pp. 213-230). Springer.
doi:10.1007/978-3-030-18480-3_11
"""
