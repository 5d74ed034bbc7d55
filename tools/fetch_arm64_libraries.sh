#!/usr/bin/env bash
# Unpacks Debian's arm64 libraries into build-arm64/root. The system's own packages stay as they are.
set -euo pipefail
cd "$(dirname "$0")/.."
packages=$(tools/setup.sh --print libraries)
work=$PWD/build-arm64/apt
mkdir -p "$work/lists/partial" "$work/archives/partial"
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State="$work" -o Dir::State::status="$work/status" -o Dir::Cache="$work")
"${apt[@]}" update
# shellcheck disable=SC2086
"${apt[@]}" install --download-only --no-install-recommends -y $packages
for archive in "$work"/archives/*.deb; do dpkg-deb --extract "$archive" build-arm64/root; done
# A link to an absolute path would lead out of the folder.
find build-arm64/root -type l -lname '/*' | while read -r link; do
  ln -sfn "$PWD/build-arm64/root$(readlink "$link")" "$link"
done
