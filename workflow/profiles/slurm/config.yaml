# `scoregauge study --slurm` uses this profile. Add your site's settings after `--`, as in
#   -- --default-resources slurm_account=NAME slurm_partition=NAME
# Memory and time are set in the rules, so that --set-resources changes only what it names.
executor: slurm
jobs: 100
latency-wait: 60
