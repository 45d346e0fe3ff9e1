"""Running a study's jobs in this process, which is far quicker than through Snakemake."""

from pathlib import Path

import yaml

from scoregauge.study.conditions import build_study, load_study
from scoregauge.study.paths import StudyPaths
from scoregauge.study.workflow import jobs
from scoregauge.study.workflow.planning import StudyPlan

SMALL = """name: small
seed: 3
items:
  pool: {D: 1.7, redraw: true, pool: [{model: 2pl, count: 20, a: {mean: 1, sd: 0.2}}]}
factors:
  test_length: [5, 8]
  estimators: [sum, sum_eap]
  replications: 2
"""


def build_config(**factors):
    """Return `SMALL` with `factors` replaced. None removes a factor."""
    config = yaml.safe_load(SMALL)
    config["factors"] = {k: v for k, v in (config["factors"] | factors).items() if v is not None}
    return config


def build_plan(config, directory):
    """`config` is a mapping, or the path of a config file."""
    study = load_study(config) if isinstance(config, Path) else build_study(config, directory)
    return StudyPlan(study, StudyPaths(Path(directory) / "results" / study.name))


def run_study_in_process(config, directory, *, with_outputs=False):
    """Run the missing batches of `config`, and return its results."""
    plan = build_plan(config, directory)
    paths = plan.paths
    paths.directory.mkdir(parents=True, exist_ok=True)
    paths.description.write_text(plan.description_text)
    for name, batch in plan.batches.items():
        output = paths.get_batch_file(name, "analysed.parquet")
        if not output.exists():
            output.parent.mkdir(parents=True, exist_ok=True)
            output.with_name("plan.json").write_text(batch.content)
            jobs.run_analyse(output)
            if batch.has_simulation:
                jobs.run_simulate(output.with_name("simulated.parquet"))
    if with_outputs:
        jobs.run_tables(paths.get_index("tables"))
        jobs.run_figures(paths.get_index("figures"))
        jobs.run_report(paths.directory.parent / "report.html", plan.study.name)
    return jobs.collect_results(paths)
