#!/usr/bin/env python3
"""Runs every benchmark in turn, from the top of the repository. Give it a machine with no other work."""
import argparse
import os
import shlex
import subprocess
import sys
import time

# A benchmark that names a peer or data in braces is passed over, and says so, unless that option is given.
BENCHMARKS = {
    "broker": ["bench/mqtt.py --flashmq {flashmq} --mosquitto {mosquitto}"],
    "node-red": ["bench/versus_node_red.py --node-red {node_red} --mosquitto {mosquitto}"],
    "console": ["bench/console.py"],
    "sql": ["bench/sql_vs_duckdb.py --duckdb {duckdb}"],
    "operators": ["bench/sql_operators.py --rounds 2"],
    "rules": ["bench/many_rules.py"],
    "growth": ["bench/growth.py", "bench/sql_growth.py"],
    "matching": [f"build/release/bench/matching/matching_bench {kind}" for kind in ("equalities", "ranges")],
    "slow-subscriber": ["bench/deadlines.py slow-subscriber --mosquitto {mosquitto}"],
    "deadlines": ["bench/deadlines.py period deadline cost scaling"],
    "elasticity": ["bench/elastic_simulated.py", "bench/elastic_live.py sleeper --seconds 40",
                   "bench/elastic_live.py trading --seconds 32",
                   "build/release/bench/rescaling/rescaling_bench"],
    "cluster": ["bench/cluster_broker.py",
                *(f"bench/cluster_rule_costs.py {part}" for part in ("cost", "scale", "flat"))],
    "words": ["bench/cluster_rule_costs.py words --text {text}"],
    "placement": ["bench/placement_simulated.py {matrices}"],
    "placement-live": ["bench/placement_live.py bytes", "bench/placement_live.py follow"],
    "fabric": ["build/release/bench/fabric/fabric_bench"],
    "fabric-live": ["bench/fabric_live.py"],
    "offload": ["bench/offload.py", "build/release/bench/offload_capacity/offload_capacity_bench"],
}
NEED_ROOT = {"placement-live", "fabric-live", "offload"}


def run(name: str, paths: dict[str, str]) -> str:
    """Gives the outcome, for the summary."""
    if name in NEED_ROOT and os.geteuid() != 0:
        return "not run: it needs root"
    try:
        commands = [command.format_map(paths) for command in BENCHMARKS[name]]
    except KeyError as missing:
        return f"not run: it needs --{missing.args[0].replace('_', '-')}"
    began, failures = time.monotonic(), 0
    for command in commands:
        print(f"\n$ {command}", flush=True)
        failures += subprocess.run(shlex.split(command), check=False).returncode != 0
    return "FAILED" if failures else f"ran in {time.monotonic() - began:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS), metavar="NAME",
                        help=", ".join(BENCHMARKS))
    parser.add_argument("--mosquitto", nargs=1, default=["mosquitto"], metavar="PROGRAM")
    for peer in ("flashmq", "duckdb", "node-red"):
        parser.add_argument(f"--{peer}", nargs=1, metavar="PROGRAM")
    parser.add_argument("--text", nargs=1, help="a book, for the word count")
    parser.add_argument("--matrices", nargs="+", help="round trips, for placement")
    options = parser.parse_args()
    paths = {name: shlex.join(value) for name, value in vars(options).items() if value}
    outcomes = {name: run(name, paths) for name in options.only}
    print("\n" + "\n".join(f"{name:18}{outcome}" for name, outcome in outcomes.items()))
    sys.exit("FAILED" in outcomes.values())


if __name__ == "__main__":
    main()
