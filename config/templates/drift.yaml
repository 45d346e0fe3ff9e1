# A scoregauge study. From this directory, run it with:  scoregauge study study.yaml --out .
name: my_study          # results appear in results/my_study/ and results/report.html
title: Test length, item drift and score accuracy
seed: 1

# Where items come from. File names are relative to this file.
items:
  example:
    file: example_items.csv   # add D: 1.702 or model: gpcm if the file does not give them
  generated:
    D: 1.702
    redraw: true              # a new pool for each replication
    pool:
      - model: 3pl
        count: 60
        a: {mean: 1.0, sd: 0.3}
        b: {mean: 0, sd: 1}
        c: {mean: 0.2, sd: 0.05}

# `standard`, N(0, 1), is built in.
populations:
  low: {mean: -0.5, sd: 1}    # or add skewness; or give weights, means and sds for a mixture

# Every list of levels is crossed with every other.
factors:
  items: [example, generated]
  test_length: [12, 24]       # drawn at random for each replication; leave it out for all items
  population: [standard, low]
  true_manipulation: [none, "b+N(0,0.3)"]   # examinees answer under these; scoring does not know
  # manipulation: [none, b+1, a*0.8]        # changes both the truth and the scoring
  # scoring_manipulation: [none, c*0]       # changes the scoring alone
  # prior: [population, standard]
  # calibration_size: [500, 2000]           # score with parameters estimated from so many
  cuts: [0.5]                 # on theta; [[-1, 1]] is one level with two cuts

  # These apply to every condition.
  estimators: [sum, eap, wle]
  replications: 3
  monte_carlo: 5000           # simulated examinees, as a check; leave it out to skip the check
