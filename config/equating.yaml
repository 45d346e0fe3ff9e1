name: equating
layout: equating
title: "Glas (2019): equating errors of number-correct cut scores"
seed: 114
notes:
  - >-
    Glas, C. A. W. (2019). Reliability issues in high-stakes educational tests. In Theoretical and
    Practical Advances in Computer-based Educational Measurement (pp. 213-230). Springer.
    doi:10.1007/978-3-030-18480-3_11
  - >-
    Our copy lacks the bodies of Tables 11.1, 11.4 and 11.5, so the conditions come from the text.
    Anchors of 30, 20 and 10 of 50 items, and 5 of 10, are our choice. The item pool and the
    example's items are stand-ins. The findings count how often each claim holds over three pools,
    and over 100 item sets for the example. Standard errors use the cross-product information,
    which is our reading of eq. 11.7.

items:
  # Items 1-10 have the chapter's mean difficulty of 0.68, and items 6-15 its -0.92.
  example:
    stand_in: true
    in_order: true
    D: 1
    parameters:
      a: [0.8, 1.1, 1.0, 0.9, 1.2, 1.2, 0.9, 1.0, 1.1, 0.8, 0.8, 1.1, 1.0, 0.9, 1.2]
      b: [2.08, 1.78, 1.48, 1.18, 0.88, 0.48, 0.18, -0.12, -0.42, -0.72,
          -1.12, -1.42, -1.72, -2.02, -2.32]
  pool: &pool
    stand_in: true
    D: 1
    pool: [{model: 2pl, count: 2000, a: {mean: 1.2, sd: 0.35}, b: {mean: 0, sd: 1}}]
  wide_pool:
    <<: *pool
    pool: [{model: 2pl, count: 2000, a: {mean: 1.0, sd: 0.3}, b: {mean: -0.5, sd: 1.3}}]
  narrow_pool:
    <<: *pool
    pool: [{model: 2pl, count: 2000, a: {mean: 1.5, sd: 0.4}, b: {mean: 0, sd: 0.6}}]

populations:
  a: {mean: -0.25, sd: 1}
  b: {mean: 0.25, sd: 1}
  higher: {mean: 0.5, sd: 1}

factors:
  - design: example
    items: example
    link: common_items
    test_length: 10
    anchor: 5
    calibration_size: 5000
    population: a
    second_population: b
    cuts: 0.02
    curves: [-4, 4, 41]
  - &common_items
    design: common_items
    items: pool
    link: common_items
    test_length: 50
    anchor: [30, 20, 10]
    calibration_size: 2000
    information: cross-product # eq. 11.7
    second_population: [standard, higher]
    cuts: [-0.5, 0]
    replications: 100
  - {<<: *common_items, test_length: 20, anchor: [10, 5]}
  - {<<: *common_items, test_length: 10, anchor: 5}
  - &common_examinees
    design: common_examinees
    items: pool
    link: common_examinees
    test_length: [40, 20]
    anchor: [20, 10, 4]
    linking_size: [100, 400, 800, 1600]
    calibration_size: 2000
    information: cross-product
    cuts: 0
    replications: 100
  # The same conditions on other pools. Analytic errors need few replications.
  - &other_pools
    <<: *common_items
    design: common_items_pools
    items: [wide_pool, narrow_pool]
    replications: 3
  - {<<: *other_pools, test_length: 20, anchor: [10, 5]}
  - {<<: *other_pools, test_length: 10, anchor: 5}
  - <<: *common_examinees
    design: common_examinees_pools
    items: [wide_pool, narrow_pool]
    replications: 3
