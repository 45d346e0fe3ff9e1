# The libraries that jobs import. Jobs always run with the Python that runs Snakemake.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - filelock
  - jinja2
  - matplotlib-base
  - numba
  - numpy
  - pandas>=3
  - platformdirs
  - pyarrow
  - pydantic
  - pyyaml
  - scipy
  - threadpoolctl
  - tqdm
