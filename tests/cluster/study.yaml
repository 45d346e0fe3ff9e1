name: on_slurm
seed: 5
batch_size: 8
items:
  pool:
    D: 1.702
    pool: [{model: 3pl, count: 60, a: {mean: 1, sd: 0.3}, c: {mean: 0.2, sd: 0.05}}]
factors:
  - test_length: [10, 25]
    manipulation: [none, b+1]
    estimators: [sum, eap, mle, "methods.py:flat_mean"]
    cuts: 0
    replications: 2
    monte_carlo: 2000
  - analysis: methods.py:compute_mean_score
    test_length: 10
    custom_factors: {examinees: [50, 200]}
    replications: 4
