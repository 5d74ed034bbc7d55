#!/usr/bin/env bash
# Installs Pippin in each way outside the checkout, and converts a model with what was installed.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
model=$root/examples/shapes.onnx
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CXX=${CXX:-c++}  # The name that CMake chose for the main build, so that ccache finds its results.

cmake --install "$root/build" --prefix prefix >/dev/null
cmake -S "$root/examples/cpp" -B example -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build example >/dev/null
example/classify "$model" Shapes.mlpackage | grep 'of class 1'

try_python() {
  "$root/.venv/bin/python" -m venv "$1"
  "$1/bin/pip" install --quiet "$2"
  "$1/bin/pippin" convert "$model" -o "$1.mlpackage" --verify
  "$1/bin/python" -c "
import os, pippin
assert pippin.convert('$model', '$1.mlpackage', verify=True).verification.passed
assert os.path.isfile(pippin.delegate_path())"
}

"$root/.venv/bin/pip" wheel --quiet --no-deps --wheel-dir wheels "$root"
try_python from_wheel wheels/pippin-*.whl
try_python from_git "git+file://$root"
