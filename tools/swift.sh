#!/usr/bin/env bash
# Runs `swift` on the package, with these arguments. A Debian or Ubuntu that has no Swift gets
# Debian 13's in a root of its own, .venv-swift. That takes 3.3 GB, and root or sudo.
set -euo pipefail
cd "$(dirname "$0")/.."
if command -v swift >/dev/null; then
  exec swift "$@"
fi

root=$PWD/.venv-swift
as_root=(env DEBIAN_FRONTEND=noninteractive "PIPPIN_SWIFT_CASES=${PIPPIN_SWIFT_CASES:-}")
[ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")

if [ ! -e "$root/installed" ]; then
  tools/setup.sh swift
  echo "Installing Swift in $root"
  "${as_root[@]}" rm -rf "$root"
  "${as_root[@]}" debootstrap --variant=minbase trixie "$root" >/dev/null
  "${as_root[@]}" cp /etc/resolv.conf /etc/hosts "$root/etc/"
  "${as_root[@]}" chroot "$root" apt-get install -y -qq --no-install-recommends \
    binutils libc6-dev libstdc++-14-dev swiftlang swiftlang-dev >/dev/null
  "${as_root[@]}" touch "$root/installed"
fi

# The repository has the same path inside the root. The mounts end with the command.
"${as_root[@]}" mkdir -p "$root$PWD"
# shellcheck disable=SC2016
exec "${as_root[@]}" unshare --mount bash -ec '
  root=$1 user=$2 && shift 2
  mount -t proc proc "$root/proc"
  mount --bind "$PWD" "$root$PWD"
  exec chroot --userspec="$user" "$root" env --chdir="$PWD" HOME=/tmp TMPDIR=/tmp PATH=/usr/bin swift "$@"
' - "$root" "$(id -u):$(id -g)" "$@"
