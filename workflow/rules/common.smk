RUN_JOB = [sys.executable, "-m", "scoregauge.study.workflow.jobs"]
CONTENT_TEMPLATE = str(WORKFLOW_DIRECTORY.resolve() / "templates/content.jinja")


wildcard_constraints:
    study="[A-Za-z][A-Za-z0-9_-]*",
    batch="[0-9a-f]+",


def scale_with_attempt(amount):
    """Return a resource that doubles each time that its job is retried."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def get_attempt(wildcards, attempt):
    return attempt
