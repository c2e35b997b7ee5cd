# shellcheck shell=bash
# For checks in a fresh Debian 12 root. They need root, and test the last commit, not the working tree.
#   DEBIAN_MIRROR   where packages come from
#   REUSE_CCACHE    a ccache folder to start from a copy of, such as ~/.cache/ccache, which saves most of the compiling
# ccache knows a source by its full path, so a clone is built where it takes the place of this checkout.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

if ((EUID != 0)); then
  echo "This check needs root." >&2
  exit 1
fi
install_packages <(printf '%s\n' debootstrap iproute2)
checkout=$PWD
work=$(mktemp -d "${TMPDIR:-/var/tmp}/weir-long.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

make_root() {
  unshare --mount debootstrap --variant=minbase bookworm "$root" \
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

# install_in_root PACKAGE...
install_in_root() {
  in_root apt-get update -qq
  in_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >"$work/apt.log" ||
    { tail "$work/apt.log" >&2; return 1; }
}

# boot_root PROGRAM: starts the root under systemd, in an emulated machine with no network, and runs PROGRAM there.
boot_root() {
  install_packages <(printf '%s\n' e2fsprogs qemu-system-x86)
  install_in_root systemd tiny-initramfs linux-image-cloud-amd64
  rm -f "$root/usr/sbin/policy-rc.d"
  printf '#!/bin/sh\n%s && echo "== Passed"\n' "$1" | install /dev/stdin "$root/usr/local/bin/at-boot"
  mke2fs -q -F -t ext4 -d "$root" "$work/disk" 3G
  # This kernel has NVMe and ext4 built in, so it needs no initial RAM disk.
  local settings=(root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 init=/lib/systemd/systemd
    systemd.run=/usr/local/bin/at-boot systemd.run_{success,failure}_action=poweroff)
  timeout --foreground 30m qemu-system-x86_64 -m 1G -display none -serial stdio -nic none -no-reboot \
    -drive "file=$work/disk,format=raw,if=none,id=disk,cache=unsafe" -device nvme,drive=disk,serial=1 \
    -kernel "$root/vmlinuz" -append "${settings[*]}" </dev/null | tee "$work/console.log"
  grep -q '== Passed' "$work/console.log"
}

# in_place_of_checkout FOLDER COMMAND...: runs COMMAND in FOLDER, which it alone sees at this checkout's path.
in_place_of_checkout() {
  # shellcheck disable=SC2016
  unshare --mount bash -ec 'mount --bind "$1" "$0" && cd "$0" && exec "${@:2}"' "$checkout" "$@"
}

# lend_ccache FOLDER
lend_ccache() {
  mkdir -p "$1"
  [[ -z ${REUSE_CCACHE:-} ]] || cp -a "$REUSE_CCACHE/." "$1" || true # It may be in use.
}
