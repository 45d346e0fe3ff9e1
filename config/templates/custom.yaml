# Methods of your own. From this directory, run it with:  scoregauge study study.yaml --out .
# This config runs the code in methods.py. An edit to that file reruns what uses it.
name: custom            # results appear in results/custom/ and results/report.html
title: An estimator and an analysis of our own
seed: 1

items:
  generated:
    D: 1.702
    pool: [{model: 2pl, count: 40, a: {mean: 1.0, sd: 0.3}, b: {mean: 0, sd: 1}}]

factors:
  # An estimator gets every exact index, like a built-in one.
  - design: estimator
    test_length: [10, 20]
    estimators: [eap, "methods.py:trimmed_mean"]
    replications: 3

  # An analysis is a function of a replication, and may compute anything.
  - design: analysis
    analysis: methods.py:estimate_reliability
    test_length: [10, 20]
    custom_factors:     # crossed like the others
      examinees: [100, 400]
      coefficient: [alpha, split_half]
    replications: 50
