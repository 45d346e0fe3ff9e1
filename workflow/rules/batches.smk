# A batch is named by its settings and by the code that computes it, so a finished one never
# expires. Memory is in MB, and runtime in minutes.


rule describe_study:
    """The study's conditions and batches."""
    localrule: True
    input:
        ancient(CONTENT_TEMPLATE),
    output:
        "results/{study}/study.json",
    params:
        content=STUDIES.describe_study,
    log:
        "results/{study}/logs/describe_study.log",
    template_engine:
        "jinja2"


rule prepare:
    """The conditions, items and replications of one batch."""
    localrule: True
    input:
        ancient(CONTENT_TEMPLATE),
    output:
        "results/{study}/batches/{batch}/plan.json",
    params:
        content=STUDIES.describe_batch,
    log:
        "results/{study}/logs/prepare-{batch}.log",
    template_engine:
        "jinja2"


rule manipulate:
    """A batch's items as they are answered and scored. It runs only when it is a target."""
    input:
        ancient("results/{study}/batches/{batch}/plan.json"),
        ancient("results/{study}/study.json"),
    output:
        "results/{study}/batches/{batch}/manipulated.parquet",
    params:
        command=RUN_JOB,
    log:
        "results/{study}/logs/manipulate-{batch}.log",
    retries: 2
    threads: 1
    resources:
        mem_mb=scale_with_attempt(1000),
        runtime=scale_with_attempt(10),
        attempt=get_attempt,
    conda:
        "../envs/engine.yaml"
    shell:
        "{params.command:q} manipulate {output:q} {log:q} {resources.attempt}"


rule analyse:
    """The results of each replication."""
    input:
        ancient("results/{study}/batches/{batch}/plan.json"),
        ancient("results/{study}/study.json"),
    output:
        "results/{study}/batches/{batch}/analysed.parquet",
    params:
        command=RUN_JOB,
    log:
        "results/{study}/logs/analyse-{batch}.log",
    # The long jobs go first, so that short ones fill the cores at the end.
    priority: 1
    retries: 2
    threads: 1
    resources:
        mem_mb=scale_with_attempt(3000),
        runtime=scale_with_attempt(60),
        attempt=get_attempt,
    conda:
        "../envs/engine.yaml"
    shell:
        "{params.command:q} analyse {output:q} {log:q} {resources.attempt}"


rule simulate:
    """The same reliabilities, from simulated examinees."""
    input:
        ancient("results/{study}/batches/{batch}/plan.json"),
        ancient("results/{study}/study.json"),
    output:
        "results/{study}/batches/{batch}/simulated.parquet",
    params:
        command=RUN_JOB,
    log:
        "results/{study}/logs/simulate-{batch}.log",
    retries: 2
    threads: 1
    resources:
        mem_mb=scale_with_attempt(2000),
        runtime=scale_with_attempt(60),
        attempt=get_attempt,
    conda:
        "../envs/engine.yaml"
    shell:
        "{params.command:q} simulate {output:q} {log:q} {resources.attempt}"
