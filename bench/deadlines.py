#!/usr/bin/env python3
"""Measures channels: the matching scheduler against first come, first served, and a slow subscriber."""
import argparse
import contextlib
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

import brokers
from svg_chart import Panel, Series, svg_chart

POLICIES = {"Weir": True, "first come": False}
LOADS = (0.02, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 1.1)
BULK_DEADLINE_US = 500_000
SLOW_SUBSCRIBER = ("--size 1024 --urgent-hz 100 --window 0 --read-rate 1000000 --rate 2000 --count 10000 "
                   "--timeout 13")
URGENT_CHANNEL = '[[channel]]\nname = "urgent"\ntopics = ["urgent"]\ndeadline = "20ms"\n'


@dataclass(frozen=True)
class Mix:
    costly_filters: int
    urgent_per_bulk: float
    deadline_ms: float


MIXES = {"light": Mix(0, 1, 5), "heavy": Mix(10_000, 100, 5)}


class Rig:
    """Talks to deadlines_bench."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.costly_filters = 0

    def trial(self, mix: Mix, by_deadline: bool, rate: float, seconds: float) -> dict[str, int]:
        assert self.process.stdin and self.process.stdout
        bulk = rate / (1 + mix.urgent_per_bulk)
        print(mix.costly_filters - self.costly_filters, int(by_deadline), rate - bulk, bulk,
              round(mix.deadline_ms * 1000), BULK_DEADLINE_US, round(seconds * 1e6),
              file=self.process.stdin, flush=True)
        self.costly_filters = mix.costly_filters
        tally: dict[str, int] = json.loads(self.process.stdout.readline())
        return tally

    def saturation(self, mix: Mix) -> float:
        """Messages a second, whether late or not."""
        rate = 1000.0
        while (done := self.trial(mix, False, rate, 0.3)["before_end"] / 0.3) > 0.7 * rate:
            rate *= 2
        return self.trial(mix, False, 1.3 * done, 1)["before_end"]

    def failures(self, mix: Mix, by_deadline: bool, rate: float, seconds: float) -> float:
        """In per cent."""
        tally = self.trial(mix, by_deadline, rate, seconds)
        return 100 * (1 - tally["in_time"] / tally["sent"])


@contextlib.contextmanager
def rig_on(build: Path, cores: list[int]) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [build / "bench/deadlines/deadlines_bench", f"{folder}/data", str(len(cores))], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, cores)) as process:
        yield Rig(process)


def plot(options: argparse.Namespace, title: str, x_label: str,
         curves: dict[str, list[tuple[float, float]]]) -> None:
    print(title)
    for name, points in curves.items():
        print(f"  {name:12}", "  ".join(f"{x:.0f}: {y:.2f}%" for x, y in points), flush=True)
    if options.plots:
        panel = Panel("refused or late, %", [Series(name, points) for name, points in curves.items()])
        (options.plots / f"deadlines-{options.part}.svg").write_text(svg_chart(title, x_label, [panel]))


def sweep_rate(options: argparse.Namespace, rig: Rig) -> None:
    mix = MIXES[options.part]
    most = rig.saturation(mix)
    curves: dict[str, list[tuple[float, float]]] = {name: [] for name in POLICIES}
    for load in LOADS:
        for name, by_deadline in POLICIES.items():
            curves[name].append((load * most, rig.failures(mix, by_deadline, load * most, options.seconds)))
    plot(options, f"The {options.part} mix, which saturates at {most:.0f} a second", "messages a second",
         curves)
    for name, points in curves.items():
        held = max((rate for rate, failures in points if failures < 1), default=0)
        print(f"  {name}: the highest rate with under 1% failures is {held:.0f}")


def sweep_deadline(options: argparse.Namespace, rig: Rig) -> None:
    heavy = MIXES["heavy"]
    rate = rig.saturation(heavy) / 2
    curves = {name: [(ms, rig.failures(replace(heavy, deadline_ms=ms), by_deadline, rate, options.seconds))
                     for ms in (1.0, 2.0, 5.0, 10.0, 20.0, 50.0)] for name, by_deadline in POLICIES.items()}
    plot(options, f"The heavy mix at {rate:.0f} a second", "deadline of the urgent channel, ms", curves)


def scaling(options: argparse.Namespace, cores: list[int]) -> None:
    rates = []
    for some in (cores[:1], cores):
        with rig_on(options.build, some) as rig:
            rates.append({name: rig.saturation(mix) for name, mix in MIXES.items()})
    for name in MIXES:
        one, every = rates[0][name], rates[1][name]
        print(f"{name}: {one:.0f} a second on one core, {every:.0f} on {len(cores)}: x{every / one:.2f}")


def slow_subscriber(options: argparse.Namespace) -> None:
    launchers = {"Weir": brokers.weir(str(options.build / "weir"), URGENT_CHANNEL),
                 "Mosquitto": brokers.mosquitto(options.mosquitto)}
    for qos in (0, 1):
        for name, launch in launchers.items():
            with brokers.running(launch) as broker:
                done = subprocess.run([options.build / "mqtt_load", "--port", str(broker.port), "--qos",
                                       str(qos), *SLOW_SUBSCRIBER.split()], capture_output=True, check=False)
            figures = json.loads(done.stdout)
            print(f"QoS {qos}, {name}: urgent p99 {figures['urgent_p99_us'] / 1000:.1f} ms; lost "
                  f"{figures['urgent_lost']} urgent and {figures['lost']} bulk; {figures['seconds']} s",
                  flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*MIXES, "deadline", "scaling", "slow-subscriber"])
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    parser.add_argument("--mosquitto", default="mosquitto", help="the program's path")
    parser.add_argument("--seconds", type=float, default=1, help="of each trial")
    parser.add_argument("--plots", type=Path, help="a folder for charts")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if options.part == "slow-subscriber":
        slow_subscriber(options)
    elif options.part == "scaling":
        scaling(options, cores)
    else:
        with rig_on(options.build, cores) as rig:
            (sweep_deadline if options.part == "deadline" else sweep_rate)(options, rig)


if __name__ == "__main__":
    main()
