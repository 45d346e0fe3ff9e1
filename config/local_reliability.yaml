name: local_reliability
layout: local_reliability
title: "Glas (2019): local reliability of number-correct scores"
seed: 11
notes:
  - >-
    Glas, C. A. W. (2019). Reliability issues in high-stakes educational tests. In Theoretical and
    Practical Advances in Computer-based Educational Measurement (pp. 213-230). Springer.
    doi:10.1007/978-3-030-18480-3_11
  - >-
    Tables 11.2 and 11.3 are given from one simulated and calibrated sample of 1,000, as in the
    chapter, and at the generating parameters. Our copy lacks the tables' bodies, so printed values
    are those that its text quotes.

items:
  close_slopes:
    D: 1
    parameters:
      a: [0.8, 0.8, 0.8, 0.8, 0.8, 0.9, 0.9, 0.9, 0.9, 0.9,
          1.1, 1.1, 1.1, 1.1, 1.1, 1.2, 1.2, 1.2, 1.2, 1.2]
      b: &difficulties [-1, -0.5, 0, 0.5, 1, -1, -0.5, 0, 0.5, 1,
                        -1, -0.5, 0, 0.5, 1, -1, -0.5, 0, 0.5, 1]
  spread_slopes:
    D: 1
    parameters:
      a: [0.4, 0.4, 0.4, 0.4, 0.4, 0.6, 0.6, 0.6, 0.6, 0.6,
          1.4, 1.4, 1.4, 1.4, 1.4, 1.6, 1.6, 1.6, 1.6, 1.6]
      b: *difficulties

factors:
  - {design: generating, analysis: local_reliability}
  # The tables show the first sample. The others show how far one sample can stray.
  - {design: calibrated, analysis: local_reliability, calibration_size: 1000, replications: 40}
