# shellcheck shell=bash
# Shared by the other scripts, which source it. Leaves the shell at the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# install_packages LIST...: installs whichever Debian packages in these files are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: make sure that you have the equivalents of the packages in $*" >&2
    return
  fi
  while read -r package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done < <(sed -e 's/ *#.*//' -e '/^$/d' "$@" | sort -u)
  ((${#missing[@]})) || return 0

  echo "Installing missing packages: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
  if [[ " ${missing[*]} " == *" mosquitto "* ]]; then
    echo "Debian starts Mosquitto on port 1883, which the tests do not need." \
      "To free the port: systemctl disable --now mosquitto" >&2
  fi
}

# One job per core, as far as memory allows: the largest files take over 1 GiB each to compile.
job_count() {
  local cores memory_mib limit jobs
  cores=$(nproc)
  memory_mib=$(($(sed -n 's/^MemAvailable: *\([0-9]*\) kB/\1/p' /proc/meminfo) / 1024))
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit >> 20 < memory_mib)); then memory_mib=$((limit >> 20)); fi
  jobs=$((memory_mib / 1500))
  echo $((jobs < 1 ? 1 : jobs > cores ? cores : jobs))
}

# configure PRESET [CMAKE_ARGUMENT...]
configure() {
  cmake --preset "$@" --log-level=WARNING >/dev/null
}

# compile PRESET [CMAKE_ARGUMENT...]. CMAKE_BUILD_PARALLEL_LEVEL overrides the number of jobs.
compile() {
  cmake --build "build/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" "${@:2}"
}
