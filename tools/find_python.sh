#!/usr/bin/env bash
# Prints a Python for which all of requirements.txt has wheels: the given one, or the first found.
set -u
[ $# -gt 0 ] || set -- python3 python3.12 python3.11
for python in "$@"; do
  if "$python" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null; then
    echo "$python"
    exit 0
  fi
done
echo "The tests need Python 3.11 or 3.12, and found it under none of: $*." >&2
echo "Install one (brew install python@3.12, or uv python install 3.12), or name it: make test PYTHON=..." >&2
exit 1
