#!/usr/bin/env bash
# Installs the system packages that are missing: those for building and testing, or with the
# argument "lint" or "sanitize" those for that work.
set -euo pipefail

if [ "${1:-}" = lint ]; then
  debian=(clang-format clang-tidy)
  homebrew=(llvm)
elif [ "${1:-}" = sanitize ]; then
  debian=(clang libclang-rt-dev)
  homebrew=(llvm)
else
  debian=(ccache cmake flatbuffers-compiler g++ graphviz libcli11-dev
    libflatbuffers-dev libfmt-dev libgmock-dev libgtest-dev libhwy-dev libmimalloc-dev libprotozero-dev
    libre2-dev libstb-dev libtbb-dev libzip-dev ninja-build nlohmann-json3-dev pkg-config python3-dev
    python3-venv robin-map-dev time)
  homebrew=(ccache cli11 cmake flatbuffers fmt googletest graphviz highway libzip ninja
    nlohmann-json pkgconf protozero re2 robin-map tbb)
fi

missing=()
if command -v apt-get >/dev/null; then
  for package in "${debian[@]}"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || exit 0
  echo "Installing with apt: ${missing[*]}"
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
elif command -v brew >/dev/null; then
  for package in "${homebrew[@]}"; do
    brew list --versions "$package" >/dev/null || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || exit 0
  echo "Installing with Homebrew: ${missing[*]}"
  brew install "${missing[@]}"
else
  echo "Found neither apt nor Homebrew. The build needs what Debian calls: ${debian[*]}" >&2
fi
