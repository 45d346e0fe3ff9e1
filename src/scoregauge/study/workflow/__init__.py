"""What the Snakemake workflow calls: planning, the jobs, and the launcher."""
