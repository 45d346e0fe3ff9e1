# Parameter recovery. From this directory, run it with:  scoregauge study study.yaml --out .
name: recovery          # results appear in results/recovery/ and results/report.html
title: Recovery of 2PL item parameters
seed: 1

items:
  generated:            # one pool for all replications, so that each item has its own bias
    D: 1.702
    pool: [{model: 2pl, count: 20, a: {mean: 1.0, sd: 0.3}, b: {mean: 0, sd: 1}}]

# `none` and `weak` are built in. a is lognormal, b normal, and c and u beta.
item_priors:
  tight: {a: [0, 0.25]}   # the mean and SD of log a

factors:
  analysis: recovery    # bias, rmse and coverage of each parameter, and a table by item
  calibration_size: [250, 1000]
  item_priors: [none, tight]    # both are fitted to the same samples
  # Add replications until the Monte Carlo SE of every bias is 0.01. A number is also valid.
  replications: {min: 20, max: 100, index: bias, mc_se: 0.01}

figures:
  - {name: rmse, outcome: rmse, x: calibration_size, lines: item_priors, panels: estimator}
  - {name: coverage, outcome: coverage, x: calibration_size, lines: item_priors, panels: estimator}
