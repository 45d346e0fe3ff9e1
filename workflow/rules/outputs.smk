# Snakemake deletes a directory() output whole, with any file that a user put there. So tables.json
# and figures.json stand for their directories, whose manifests say which files are ours.


rule report:
    """Every finished study's findings, tables and figures."""
    localrule: True
    input:
        STUDIES.list_report_inputs,
    output:
        report("results/report.html", caption="../report/report.rst", category="Report"),
    params:
        command=RUN_JOB,
        studies=STUDIES.names,
    log:
        "results/report.log",
    retries: 2
    threads: 1
    resources:
        mem_mb=scale_with_attempt(2000),
        runtime=scale_with_attempt(10),
        attempt=get_attempt,
    conda:
        "../envs/engine.yaml"
    shell:
        "{params.command:q} report {output:q} {log:q} {resources.attempt} {params.studies:q}"


rule monte_carlo:
    """Fail the run if simulation and recursion disagree beyond chance."""
    input:
        "results/{study}/study.json",
        STUDIES.list_batch_results,
    output:
        "results/{study}/monte_carlo_check.parquet",
    params:
        command=RUN_JOB,
    log:
        "results/{study}/logs/monte_carlo.log",
    retries: 2
    threads: 1
    resources:
        mem_mb=scale_with_attempt(4000),
        runtime=scale_with_attempt(15),
        attempt=get_attempt,
    conda:
        "../envs/engine.yaml"
    shell:
        "{params.command:q} monte_carlo {output:q} {log:q} {resources.attempt}"


rule tables:
    """The tidy table, its summary, the tables for reading, and the deposit in source/."""
    input:
        "results/{study}/study.json",
        STUDIES.list_batch_results,
        STUDIES.list_checks,
    output:
        "results/{study}/tables/results.parquet",
        "results/{study}/tables/results.csv",
        "results/{study}/tables/summary.parquet",
        report("results/{study}/tables/summary.csv", caption="../report/summary.rst", category="{study}"),
        captions="results/{study}/tables.json",
    params:
        command=RUN_JOB,
    log:
        "results/{study}/logs/tables.log",
    retries: 2
    threads: 1
    resources:
        mem_mb=scale_with_attempt(4000),
        runtime=scale_with_attempt(30),
        attempt=get_attempt,
    conda:
        "../envs/engine.yaml"
    shell:
        "{params.command:q} tables {output.captions:q} {log:q} {resources.attempt}"


rule figures:
    """A paper's own figures, those that the config asks for, or one for each factor."""
    input:
        "results/{study}/study.json",
        STUDIES.list_batch_results,
        STUDIES.list_checks,
    output:
        "results/{study}/figures.json",
    params:
        command=RUN_JOB,
    log:
        "results/{study}/logs/figures.log",
    retries: 2
    threads: 1
    resources:
        mem_mb=scale_with_attempt(4000),
        runtime=scale_with_attempt(15),
        attempt=get_attempt,
    conda:
        "../envs/engine.yaml"
    shell:
        "{params.command:q} figures {output:q} {log:q} {resources.attempt}"


for study in STUDIES.names:

    rule:
        name:
            study
        input:
            f"results/{study}/tables.json",
            f"results/{study}/figures.json",
