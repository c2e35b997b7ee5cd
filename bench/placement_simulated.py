#!/usr/bin/python3
"""Run `weir simulate placement` on given and made-up networks, and print Markdown tables."""
import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

STRATEGIES = ("weir", "relaxation", "producer", "consumer", "random")


def simulate(weir: str, *flags: object) -> list[dict[str, Any]]:
    command = [weir, "simulate", "placement", "--json", *map(str, flags)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def strategies(weir: str, matrix: Path) -> list[str]:
    rows = {row["strategy"]: row for row in simulate(weir, "--latency", matrix)}
    return [matrix.name, *(f"{rows[name]['usage_penalty']:.1%} ({rows[name]['delay_stretch']:.2f})"
                           for name in STRATEGIES)]


def saving(weir: str, matrix: Path, *flags: object) -> list[str]:
    off, on = simulate(weir, "--latency", matrix, *flags)
    return [" ".join(map(str, flags)), *(f"{row['usage']:,} in {row['operators']:,}" for row in (off, on)),
            f"{on['saving']:.0%}"]


def work(weir: str, nodes: int) -> list[str]:
    ours, plain, *_ = simulate(weir, "--synthetic", nodes, "--runs", 1)
    counts = ("most_neighbours", "survey_messages_per_node", "messages_per_placement")
    return [f"{nodes:,}", *(f"{ours[count]:.0f}" for count in counts),
            *(f"{row['usage_penalty']:.1%}" for row in (ours, plain))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrices", type=Path, nargs="+", help="the first two must be of one network")
    parser.add_argument("--weir", default="build/release/weir")
    args = parser.parse_args()
    weir, first = args.weir, args.matrices[0]
    print_table(["Matrix", *STRATEGIES], [strategies(weir, matrix) for matrix in args.matrices])
    print_table(["Flags", "Off", "On", "Saving"], [
        saving(weir, first, "--reuse", 2), saving(weir, first, "--reuse", 4),
        saving(weir, first, "--decompose"), saving(weir, first, "--decompose", "--selectivity", 0.01)])
    for later in args.matrices[1:2]:
        rounds = simulate(weir, "--latency", first, "--then", later)
        print_table(["Pings", "Above optimal", "Unmoved", "Moves"], [
            [str(row["pings"]), f"{row['usage_penalty']:.1%}", f"{row['unmoved_penalty']:.1%}",
             str(row["moves"])] for row in rounds])
    print_table(["Nodes", "Neighbours", "Requests a node", "Requests a placement", "weir", "relaxation"],
                [work(weir, nodes) for nodes in (490, 1000, 2000, 5000)])


if __name__ == "__main__":
    main()
