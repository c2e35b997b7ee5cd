#!/usr/bin/python3
"""Run `weir simulate elastic` over made-up and given traces, and print Markdown tables."""
import argparse
import json
import math
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Runs = dict[str, dict[str, Any]]
MEASURES = ("violations", "reconfigurations", "mean_replicas")
BOUNDS = (0.2, 0.4, 1.25)  # Of the threshold rules' figures.


def walk(seed: int, step: float) -> list[float]:
    chance, rates = random.Random(seed), [1.0]
    while len(rates) < 240:
        rates.append(min(1.7, max(0.35, rates[-1] + chance.gauss(0, step))))
    return rates


def noisy(rates: list[float], noise: float) -> list[float]:
    chance = random.Random(len(rates))
    return [rate * chance.gauss(1, noise) for rate in rates]


def families() -> dict[str, list[list[float]]]:
    sines = [[1 + 0.5 * math.sin(2 * math.pi * i / period) for i in range(360)] for period in (45, 100, 240)]
    ramp = [0.25 + 0.75 * i / 200 for i in range(200)]
    ramps = [ramp, ramp[::-1], ramp + ramp[::-1]]
    return {
        **{f"Random walks, {step:.0%} a step": [walk(seed, step) for seed in range(100, 106)]
           for step in (0.02, 0.04, 0.07)},
        "Sines": [noisy(sine, noise) for sine in sines for noise in (0, 0.03)],
        "Ramps": [noisy(line, noise) for line in ramps for noise in (0, 0.03)],
    }


def simulate(weir: str, trace: Path, *flags: str) -> Runs:
    output = subprocess.check_output([weir, "simulate", "elastic", "--json", "--trace", str(trace), *flags])
    return {run["strategy"]: run for run in map(json.loads, output.splitlines())}


def ratios(runs: Runs, strategy: str) -> list[float]:
    return [runs[strategy][measure] / max(1, runs["rules"][measure]) for measure in MEASURES]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def compare(name: str, results: list[Runs]) -> None:
    def means(strategy: str) -> str:
        columns = zip(*(ratios(runs, strategy) for runs in results))
        return ", ".join(f"{statistics.mean(column):.2f}" for column in columns)

    within = sum(all(r <= bound for r, bound in zip(ratios(runs, "predictive"), BOUNDS)) for runs in results)
    saving = statistics.mean(1 - runs["lat-power"]["power"] / runs["predictive"]["power"] for runs in results)
    row(name, means("predictive"), f"{within} of {len(results)}", means("headroom"), means("lat-power"),
        f"{saving:.0%}")


def sweep(weir: str, trace: Path) -> None:
    header("Setting", "Violations", "Reconfigurations", "Mean replicas")
    for flag in [*(f"--switching-cost={cost}" for cost in (0, 10, 36, 100)),
                 *(f"--horizon={steps}" for steps in (1, 10, 20, 100))]:
        run = simulate(weir, trace, flag)["predictive"]
        row(f"`{flag}`", *(round(run[measure], 2) for measure in MEASURES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help="the first is also run with other settings")
    parser.add_argument("--weir", default="build/release/weir")
    options = parser.parse_args()
    header("Traces", "predictive", "Within bounds", "headroom", "lat-power", "Power saved")
    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder) / "trace.csv"
        for name, traces in families().items():
            results = []
            for rates in traces:
                made.write_text("\n".join(["value", *map(str, rates)]))
                results.append(simulate(options.weir, made))
            compare(name, results)
    for trace in options.traces:
        compare(f"`{trace.name}`", [simulate(options.weir, trace)])
    if options.traces:
        sweep(options.weir, options.traces[0])


if __name__ == "__main__":
    main()
