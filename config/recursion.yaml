name: recursion
layout: recursion
title: "Moses & Kim (2025): IRT scoring and recursion for estimating reliability"
seed: 2025
notes:
  - >-
    Moses, T., & Kim, Y. (2025). IRT scoring and recursion for estimating reliability and other
    accuracy indices. Journal of Educational Measurement, 62(4), 718-739.
  - >-
    The first dataset's 3PL parameters are those of Form Y in Kolen & Brennan, Test Equating,
    Scaling, and Linking (2nd ed.), Table 6.5. Its Rasch difficulties are our marginal maximum
    likelihood fit to that form's responses.

items:
  first_rasch:
    parameters:
      b: [
        -2.051, -0.583, -1.338, -1.103, -1.858, -1.602, -0.679, -0.549, -0.941, -0.830, -1.275,
        -0.540, -0.348, -0.549, -0.274, -0.063, 0.084, -0.301, -0.635, 0.025, 0.643, -0.456,
        -0.063, 0.090, -0.007, -0.045, 0.583, 0.543, 0.521, 1.468, 0.903, 0.800, 1.210, 1.811,
        2.098, 1.666]
  first_3pl:
    D: 1.702
    parameters:
      a: [
        0.8704, 0.4628, 0.4416, 0.5448, 0.6200, 0.5730, 1.1752, 0.4450, 0.5987, 0.8479, 1.0320,
        0.6041, 0.8297, 0.7252, 0.9902, 0.7749, 0.5942, 0.8081, 0.9640, 0.7836, 0.4140, 0.7618,
        1.1959, 1.3554, 1.1869, 1.0296, 1.0417, 1.2055, 0.9697, 0.6336, 1.0822, 1.0195, 1.1347,
        1.1948, 1.1961, 0.9255]
      b: [
        -1.4507, -0.4070, -1.3349, -0.9017, -1.4865, -1.3210, 0.0691, 0.2324, -0.7098, -0.4253,
        -0.8184, -0.3539, -0.0191, -0.3155, 0.5320, 0.5394, 0.8987, -0.1156, -0.1948, 0.3506,
        2.5538, -0.1581, 0.5056, 0.5811, 0.6229, 0.3898, 0.9392, 1.1350, 0.6976, 1.8960, 1.3864,
        0.9197, 1.0790, 1.8411, 2.0297, 2.1337]
      c: [
        0.1576, 0.1094, 0.1559, 0.1381, 0.2114, 0.1913, 0.2947, 0.2723, 0.1177, 0.1445, 0.0936,
        0.0818, 0.1283, 0.0854, 0.3024, 0.2179, 0.2299, 0.0648, 0.1633, 0.1299, 0.2410, 0.1137,
        0.2397, 0.2243, 0.2577, 0.1856, 0.1651, 0.2323, 0.1070, 0.0794, 0.1855, 0.1027, 0.0630,
        0.0999, 0.0832, 0.1259]

  # The second dataset was never published, so each replication draws a pool with the moments of
  # the paper's Table 2. For real parameters, replace an entry with {file: items.csv, D: 1}.
  second_1pl:
    stand_in: true
    redraw: true
    D: 1
    pool: [{model: 1pl, count: 100, a: {mean: 0.54}, b: {mean: -0.70, sd: 1.75}}]
  second_2pl:
    stand_in: true
    redraw: true
    D: 1
    pool: [{model: 2pl, count: 100, a: {mean: 0.58, sd: 0.28}, b: {mean: -0.56, sd: 1.83}}]
  second_3pl:
    stand_in: true
    redraw: true
    D: 1
    pool:
      - model: 3pl
        count: 100
        a: {mean: 0.93, sd: 0.57}
        b: {mean: 0.21, sd: 1.75}
        c: {mean: 0.21, sd: 0.08}

populations:
  paper: {mean: 0, sd: 1, grid: [-5, 5, 51]}

factors:
  - &table3
    design: table3
    items: first_rasch
    # The paper's "θ + N(0, 2)" has two readings: one error an examinee, or one a response.
    manipulation: [none, "theta+N(0,2)", "theta+N(0,2) per response", b+2]
    population: paper
    bounds: [-5, 5]
    estimators:
      [weighted, mle, sum, tcc, eap, sum_eap, true_theta_weighted, true_theta_mle, true_theta_eap]
    monte_carlo: 5000
  - <<: *table3
    items: first_3pl
    manipulation: [none, "theta+N(0,2)", "theta+N(0,2) per response", b+2, a-0.5, c-0.15, c+0.15]
  - &table4
    <<: *table3
    design: table4
    items: [second_1pl, second_2pl, second_3pl]
    test_length: [50, 100]
    manipulation: none
    replications: 30
  # Figures 1 to 4 are for the 25-item forms.
  - <<: *table4
    test_length: 25
    curves: [-5, 5, 51]
