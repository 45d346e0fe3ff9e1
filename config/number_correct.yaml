name: number_correct
layout: number_correct
title: A comparison of two methods for computing IRT scores from the number-correct score
seed: 10
notes:
  - >-
    A Comparison of Two Methods for Computing IRT Scores From the Number-Correct Score.
    doi:10.1177/0146621615601081
  - >-
    The paper's item parameters were not published. The stand-ins have its make-up, and are tuned
    to its mean score and number-correct reliability. Every other cell is a prediction. The
    spreads of the parameters, the GPCM, and reading N(0, 10) as variance 10 are our choices. The
    findings count how often each claim holds when the spread of b and the mean of c are varied.

items:
  ELA-10: &ela
    stand_in: true
    redraw: true
    D: 1.7
    pool:
      - &choice
        {model: 3pl, count: 33, a: {mean: 0.8, sd: 0.25}, b: {mean: 0, sd: 1}, c: {mean: 0.2, sd: 0.05}}
      - &short {model: 2pl, count: 20, a: {mean: 0.8, sd: 0.25}, b: {mean: 0, sd: 1}}
      - &long {model: gpcm, count: 4, categories: 5, a: {mean: 0.6, sd: 0.1}, b: {mean: 0, sd: 0.5}}
    tune: {mean_share: 0.64, reliability: 0.848}
  Math-10: &math
    stand_in: true
    redraw: true
    D: 1.7
    pool: [&math_choice {<<: *choice, count: 60}, *long]
    tune: {mean_share: 0.49, reliability: 0.912}

  # The same tests, with one unknown changed.
  ELA-10 SD(b) 0.3:
    <<: *ela
    pool: [{<<: *choice, b: {mean: 0, sd: 0.3}}, {<<: *short, b: {mean: 0, sd: 0.3}}, *long]
  ELA-10 SD(b) 0.6:
    <<: *ela
    pool: [{<<: *choice, b: {mean: 0, sd: 0.6}}, {<<: *short, b: {mean: 0, sd: 0.6}}, *long]
  ELA-10 SD(b) 1.5:
    <<: *ela
    pool: [{<<: *choice, b: {mean: 0, sd: 1.5}}, {<<: *short, b: {mean: 0, sd: 1.5}}, *long]
  ELA-10 mean c 0.15:
    <<: *ela
    pool: [{<<: *choice, c: {mean: 0.15, sd: 0.05}}, *short, *long]
  ELA-10 mean c 0.25:
    <<: *ela
    pool: [{<<: *choice, c: {mean: 0.25, sd: 0.05}}, *short, *long]
  Math-10 SD(b) 0.3:
    <<: *math
    pool: [{<<: *math_choice, b: {mean: 0, sd: 0.3}}, *long]
  Math-10 SD(b) 0.6:
    <<: *math
    pool: [{<<: *math_choice, b: {mean: 0, sd: 0.6}}, *long]
  Math-10 SD(b) 1.5:
    <<: *math
    pool: [{<<: *math_choice, b: {mean: 0, sd: 1.5}}, *long]
  Math-10 mean c 0.15:
    <<: *math
    pool: [{<<: *math_choice, c: {mean: 0.15, sd: 0.05}}, *long]
  Math-10 mean c 0.25:
    <<: *math
    pool: [{<<: *math_choice, c: {mean: 0.25, sd: 0.05}}, *long]

populations:
  narrow: {mean: 0, sd: 1, grid: [-4, 4, 41]}
  wide: {mean: 0, sd: 3.16227766, grid: [-4, 4, 41]}

factors:
  # The figures show the first draw of the table.
  - &curves
    design: curves
    items: [ELA-10, Math-10]
    population: narrow
    prior: [narrow, wide]
    bounds: [-5, 5]
    estimators: [sum, tcc_fit, sum_eap]
    curves: [-4, 4, 41]
  - <<: *curves
    design: table
    monte_carlo: 5000
    replications: 30
  - &stand_ins
    <<: *curves
    design: ela_stand_ins
    items: [ELA-10, ELA-10 SD(b) 0.3, ELA-10 SD(b) 0.6, ELA-10 SD(b) 1.5,
            ELA-10 mean c 0.15, ELA-10 mean c 0.25]
    estimators: [tcc_fit, tcc_fit_unrestricted, sum_eap]
    replications: 5
  - <<: *stand_ins
    design: math_stand_ins
    items: [Math-10, Math-10 SD(b) 0.3, Math-10 SD(b) 0.6, Math-10 SD(b) 1.5,
            Math-10 mean c 0.15, Math-10 mean c 0.25]
