# shellcheck shell=bash
# For checks in a fresh Debian 12 root. They need root, and test the last commit, not the working tree.
#   DEBIAN_MIRROR   where packages come from
#   REUSE_CCACHE    a ccache folder to start from a copy of, which saves most of the compiling
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

if ((EUID != 0)); then
  echo "This check needs root." >&2
  exit 1
fi
install_packages <(echo debootstrap)
work=$(mktemp -d "${TMPDIR:-/var/tmp}/weir-long.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

# make_root [PACKAGES,...]
make_root() {
  unshare --mount debootstrap --variant=minbase ${1:+"--include=$1"} bookworm "$root" \
    "${DEBIAN_MIRROR:-http://deb.debian.org/debian}" >"$work/debootstrap.log" ||
    { tail "$work/debootstrap.log" >&2; return 1; }
  cp /etc/hosts "$root/etc/hosts"
  # The network is the host's, so packages must not start their services.
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
}

# in_root COMMAND...: its mounts and processes end with it. A chroot would forbid user namespaces.
in_root() {
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child bash -ec '
    mount --bind "$0" "$0" && cd "$0"
    mount -t proc proc proc
    mount -t sysfs -o ro sysfs sys
    mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
    mount -t tmpfs tmpfs dev/shm
    pivot_root . mnt && umount -l mnt && cd /
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "$@"; exit' "$root" "$@"
}

# lend_ccache FOLDER CLONE: CLONE is the path at which the compiler will see the sources.
lend_ccache() {
  mkdir -p "$1"
  [[ -z ${REUSE_CCACHE:-} ]] || cp -a "$REUSE_CCACHE/." "$1" || true # It may be in use.
  printf 'base_dir = %s\nhash_dir = false\n' "$2" >"$1/ccache.conf"
}
