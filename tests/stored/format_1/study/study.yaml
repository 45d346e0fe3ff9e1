name: released
title: Released title
seed: 1
items:
  form: {D: 1.7, parameters: {a: [1, 1.2, 0.8], b: [-1, 0, 1]}}
factors:
  manipulation: [none, b+1]
  estimators: [sum]
