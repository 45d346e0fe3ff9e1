"""Moses, T., & Kim, Y. (2025). IRT scoring and recursion for estimating reliability and other
accuracy indices. Journal of Educational Measurement, 62(4), 718-739.
"""
