# A reliability chapter. Run it with: scoregauge report report.yaml --out chapter
# The items and responses beside this file are made up. Paths are relative to this file.

title: Reliability and classification accuracy
chapter: 7                      # tables are numbered 7.1, 7.2, ...

defaults:                       # a test or a form may override any of these; null removes one
  items: report_items.csv       # an item table, another program's item file, or a calibration
  responses: report_responses.csv   # optional: gives the population, N, alpha and model fit
  estimator: sum_eap            # the score that examinees receive: sum, sum_eap, tcc, eap, wle, ...
  linear_scale: [50, 500]       # or scale: FILE, a raw-to-scale table or θ-to-scale knots
  scale_limits: [350, 650]
  levels:                       # the lowest reported score of each level
    Below basic:
    Basic: 460
    Proficient: 510
    Advanced: 560
  subgroups: [gender, english_learner]   # columns of the response file
  min_subgroup_size: 50         # a smaller subgroup is named, and not estimated
  subscores: strand             # a column of the item table

tests:
  - name: Mathematics
    where: {subject: mathematics}   # rows of the item table
    forms:
      - name: Form A
        where: {form: A}
        responses_where: {form: A}  # rows of the response file
      - name: Form B
        where: {form: B}
        responses_where: {form: B}
  - name: Reading               # a test without forms is one form
    where: {subject: reading}
    estimator: eap
    subscores: null

composites:
  - name: Total, with Form A
    weights: {"Mathematics, Form A": 0.5, Reading: 0.5}
    correlations: 0.7           # among the abilities; or id: student, to estimate them
    step: 1                     # the total is rounded to whole points
    levels: {Not ready: , Ready: 510}
