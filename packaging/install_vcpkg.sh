#!/usr/bin/env bash
# Readies a machine for cibuildwheel. vcpkg builds the libraries of vcpkg.json there as archives, so
# that the wheel is as portable as the machine's own C library.
set -euo pipefail
if command -v dnf >/dev/null; then
  dnf install -y autoconf automake libtool ninja-build perl-core zip
else
  brew install autoconf automake libtool ninja pkgconf
fi
git clone --depth 1 --branch 2025.10.17 https://github.com/microsoft/vcpkg /tmp/vcpkg
/tmp/vcpkg/bootstrap-vcpkg.sh -disableMetrics
