repos:
  - repo: local
    hooks:
      - id: lint
        name: lint, formatting, types and import layers
        entry: .uv/bin/uv run --frozen .ci/lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
