#!/usr/bin/env bash
# Runs the tests on build-coverage, and prints the share of lines that they reach, by folder.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$PWD/build-coverage
rm -rf "$build/profiles"
export LLVM_PROFILE_FILE=$build/profiles/%4m.profraw PIPPIN_BUILD=$build
ctest --preset coverage
.venv/bin/pytest -q -n "$(getconf _NPROCESSORS_ONLN)" -o pythonpath="$build/python tests/support"

llvm-profdata merge -sparse "$build"/profiles/*.profraw -o "$build/all.profdata"
llvm-cov export -format=lcov -instr-profile "$build/all.profdata" "$build/pippin" \
  -object "$build"/python/pippin/_core*.so -object "$build/unit_tests" \
  -object "$build/runtime_tests" |
  awk -F: -v root="$PWD/src/" '
    $1 == "SF" {
      sub("/build-coverage/[.][.]/", "/", $2)  # ccache makes paths relative to the build.
      folder = index($2, root) == 1 ? substr($2, length(root) + 1) : ""
      sub("/.*", "", folder)
    }
    $1 == "LF" && folder { lines[folder] += $2 }
    $1 == "LH" && folder { reached[folder] += $2 }
    END { for (f in lines) printf "%-14s %5.1f%% of %d lines\n", f, 100 * reached[f] / lines[f], lines[f] }' |
  sort
