#!/usr/bin/env bash
# Install the project with the lowest versions that pyproject.toml allows, and run a small study.
# Usage: lowest_versions.sh PATH_OF_UV
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" venv -q --python 3.11 "$scratch/environment"
"$1" pip install -q --python "$scratch/environment" --resolution lowest-direct "$root"
"$scratch/environment/bin/scoregauge" study "$root/tests/cluster/study.yaml" --out "$scratch/out"
grep -q "Monte Carlo check" "$scratch/out/results/report.html"
