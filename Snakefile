"""scoregauge's studies. The workflow is in workflow/, and config/README.md explains its config."""


include: "workflow/Snakefile"


# An included file does not set the default target.
workflow.default_target = workflow.default_target or rules.all.rule.name
