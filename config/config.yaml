# The studies that `snakemake` runs by default, relative to this file. See README.md beside it.
study: [recursion.yaml, number_correct.yaml, local_reliability.yaml, equating.yaml]
