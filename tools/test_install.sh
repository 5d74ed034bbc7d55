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

"$root/.venv/bin/python" "$root/tools/make_tone_model.py" tones.onnx
try_python() {
  local name=$1 package=$2
  shift 2
  "$root/.venv/bin/python" -m venv "$name"
  "$name/bin/pip" install --quiet "$package" pillow
  env PATH="$work/$name/bin:$PATH" "$@" python "$root/tools/try_installed.py" "$work/tones.onnx"
}

# The loader looks here first, and gives up on a library that it finds empty.
mkdir hidden
for library in $(ldd "$root/build/pippin" | awk '$2 == "=>" { print $1 }') libsndfile.so.1 libvips.so.42; do
  case $library in
    libc.* | libm.* | libgcc_s.* | libstdc++.* | libz.*) ;;
    libbz2.* | libcrypto.* | liblzma.*) ;; # Python itself may use these.
    *) touch "hidden/$library" ;;
  esac
done
try_python from_wheel "$root"/build-wheel/dist/pippin-*manylinux*.whl LD_LIBRARY_PATH="$work/hidden"
try_python from_git "git+file://$root"
