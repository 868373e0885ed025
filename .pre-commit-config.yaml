# Uses the tools in the active environment: pip install -c constraints.txt -e ".[dev]" && pre-commit install
repos:
  - repo: local
    hooks:
      - { id: ruff-check, name: ruff check, entry: ruff check --fix, language: system, types: [python] }
      - { id: ruff-format, name: ruff format, entry: ruff format, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: mypy, language: system, files: ^src/, pass_filenames: false }
      - { id: npe2, name: npe2 validate, entry: npe2 validate, language: system, files: ^src/.*napari\.yaml$ }
