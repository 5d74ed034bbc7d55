#!/usr/bin/env bash
# Installs the system packages that are missing: those for building and testing, or with the
# argument "lint", "sanitize", "coverage", "arm64" or "swift" those for that work. --print only
# names Debian's.
set -euo pipefail
print=false
if [ "${1:-}" = --print ]; then
  print=true
  shift
fi

libraries="libcli11-dev libflatbuffers-dev libfmt-dev libgmock-dev libgtest-dev libhwy-dev
  libmimalloc-dev libprotozero-dev libre2-dev libssl-dev libtbb-dev libutfcpp-dev libyaml-cpp-dev
  libzip-dev nlohmann-json3-dev robin-map-dev"
homebrew=
case "${1:-}" in
  lint) debian=clang-format homebrew=clang-format ;;
  sanitize) debian="clang libclang-rt-dev" homebrew=llvm ;;
  coverage) debian="clang libclang-rt-dev llvm" homebrew=llvm ;;
  arm64) debian="g++-aarch64-linux-gnu qemu-user" ;;
  swift) debian=debootstrap ;;
  libraries) debian=$libraries ;;
  *)
    debian="$libraries ccache cmake flatbuffers-compiler g++ graphviz libsndfile1 libvips42
      ninja-build pkg-config python3-dev python3-venv time"
    homebrew="ccache cli11 cmake flatbuffers fmt googletest graphviz highway libsndfile libzip
      ninja nlohmann-json openssl pkgconf protozero re2 robin-map tbb utf8cpp vips yaml-cpp"
    ;;
esac

# Ubuntu has renamed some libraries, as libvips42 to libvips42t64.
has_debian_package() {
  [[ $(dpkg-query -W -f '${Status}\n' "$1" "$1t64" 2>/dev/null) == *"ok installed"* ]]
}

missing=()
if $print; then
  echo "$debian"
elif command -v apt-get >/dev/null; then
  for package in $debian; do
    has_debian_package "$package" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || exit 0
  echo "Installing with apt: ${missing[*]}"
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
elif command -v brew >/dev/null; then
  for package in $homebrew; do
    brew list --versions "$package" >/dev/null || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || exit 0
  echo "Installing with Homebrew: ${missing[*]}"
  brew install "${missing[@]}"
else
  echo "Found neither apt nor Homebrew. The build needs what Debian calls: $debian" >&2
fi
