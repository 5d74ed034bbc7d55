#!/usr/bin/env bash
# Checks formatting and lint. With file arguments, formats and checks only those.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ $# -gt 0 ]; then
  files=$(printf '%s\n' "$@")
  clang_format_mode=(-i)
  ruff_format_mode=--quiet
else
  files=$(git ls-files)
  clang_format_mode=(--dry-run --Werror)
  ruff_format_mode=--check
fi
matching() { grep -E "$1" <<<"$files" || true; }

matching '\.(cc|h|mm)$' | xargs -r clang-format "${clang_format_mode[@]}"
matching '\.pyi?$' | xargs -r .venv/bin/ruff format "$ruff_format_mode"
matching '\.pyi?$' | xargs -r .venv/bin/ruff check --quiet
.venv/bin/python tools/check_includes.py
.venv/bin/python tools/check_definitions.py
[ $# -gt 0 ] || .venv/bin/mypy

# The translation unit that holds each source: the one into which it is joined, or else itself.
units() {
  for source in $(matching '\.cc$'); do
    grep -rlF --include=joined.cc "\"${source#*/}\"" build-lint || echo "$source"
  done | sort -u
}
units | xargs -r -n 1 -P "$(getconf _NPROCESSORS_ONLN)" .venv-lint/bin/clang-tidy -p build-lint --quiet \
  2> >(grep -vE '^[0-9]+ warnings? generated' >&2)
