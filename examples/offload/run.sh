#!/bin/bash
# Measures one rule in user space and then in the kernel, in two network namespaces that it removes again.
# `weir probe` plays both the sensors and the instances. Run it as root; WEIR names the program.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
weir=${WEIR:-$(command -v weir || echo "$here/../../build/release/weir")}
[ "$(id -u)" = 0 ] || { echo "network namespaces and eBPF need root" >&2; exit 1; }

near=weir-server-$$
far=weir-sensors-$$
data=$(mktemp -d)
server=

clean_up() {
  set +e
  [ -z "$server" ] || { kill "$server"; wait "$server"; }
  ip netns delete "$near"
  ip netns delete "$far"
  rm -r "$data"
}
trap clean_up EXIT

ip netns add "$near"
ip netns add "$far"
ip -n "$near" link add wire type veth peer wire netns "$far"
ip -n "$near" address add 10.78.0.1/24 dev wire
ip -n "$far" address add 10.78.0.2/24 dev wire
for namespace in "$near" "$far"; do
  ip -n "$namespace" link set wire up
  ip -n "$namespace" link set lo up
done

ask() { ip netns exec "$near" "$weir" "$@" --data "$data"; }

wait_until() {
  for _ in $(seq 600); do
    "$@" && return
    sleep 0.1
  done
  cat "$data/log" >&2
  exit 1
}
is_ready() { grep -q ready "$data/log"; }
kernel_knows_the_way() { [[ $(ask offload status --json) != *'"from_kernel":false'* ]]; }

measure() {
  printf '\n== %s\n' "$1"
  ask sql "EXPLAIN RULE smooth" --format table | grep "runs in"
  ip netns exec "$far" "$weir" probe 10.78.0.1:9000 --listen=10.78.0.2:700{0..4} --rate 10000 --duration 1s \
    --layout 'sensor u16, level i32' --set sensor=0..9 --set level=seq --format table | tee "$data/report"
  median=$(awk '$1 == "median" { print $2 }' "$data/report")
}

ip netns exec "$near" "$weir" serve "$here/rules.sql" -c "$here/weir.toml" --data "$data" 2>"$data/log" &
server=$!
wait_until is_ready

measure "In user space"
before=$median

ask offload attach wire
wait_until kernel_knows_the_way
measure "In the kernel"

printf '\nMedian latency: %s µs in user space, %s µs in the kernel\n' "$before" "$median"
