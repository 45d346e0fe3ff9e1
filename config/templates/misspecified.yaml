# A misspecified model. From this directory, run it with:  scoregauge study study.yaml --out .
name: misspecified      # results appear in results/misspecified/ and results/report.html
title: Scoring 3PL responses with simpler models
seed: 1

items:
  guessing:             # examinees answer these items
    D: 1.702
    pool:
      - {model: 3pl, count: 20, a: {mean: 1.0, sd: 0.3}, b: {mean: 0, sd: 1}, c: {mean: 0.2, sd: 0.05}}

factors:
  calibration_size: 2000
  calibration_model: [3pl, 2pl, 1pl]    # each is fitted to the same sample, and then scores
  item_priors: weak
  cuts: 0.5             # on theta

  # These apply to every condition.
  estimators: [sum_eap, eap]
  curves: [-3, 3, 25]   # also keep conditional results at these theta
  replications: 5

figures:
  - {name: bias, outcome: bias, x: calibration_model, lines: estimator}
  - {name: conditional_bias, outcome: conditional_bias, x: at, lines: calibration_model, panels: estimator}
  - {name: accuracy, outcome: accuracy, x: calibration_model, lines: estimator}
