# The quick half of `make lint`, with the tools that `make test` and `make lint` install.
repos:
  - repo: local
    hooks:
      - id: clang-format
        name: clang-format
        entry: clang-format -i
        language: system
        files: \.(cc|h|mm)$
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types_or: [python, pyi]
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types_or: [python, pyi]
      - id: includes
        name: folders include only what they use
        entry: .venv/bin/python tools/check_includes.py
        language: system
        files: ^src/
        pass_filenames: false
