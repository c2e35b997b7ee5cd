#!/usr/bin/env python3
"""Measures channels: the matching scheduler against first come, first served, and a slow subscriber."""
import argparse
import contextlib
import json
import math
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Iterator

import brokers
from svg_chart import Panel, Series, svg_chart

POLICIES = {"Weir": True, "first come": False}
LOADS = (0.02, 0.05, 0.1, 0.25, 0.5, 0.7, 0.85, 1.0)  # Of saturation.
COSTLY_FILTERS = (0, 5_000, 10_000, 20_000)
DEADLINES_MS = (2.0, 5.0, 10.0, 20.0, 50.0)
LOWEST_LOAD, HIGHEST_LOAD, RESOLUTION, MOST_TRIALS = 0.007, 0.95, 1.25, 6
LEAST_PERIODS, LONGEST_TRIAL = 8, 4.0
CLEAR_FAILURE = 15  # Per cent.
WINDOW = 512
SLOW_SUBSCRIBER = ("--size 1024 --urgent-hz 100 --window 0 --read-rate 1000000 --rate 2000 --count 10000 "
                   "--timeout 13")
URGENT_CHANNEL = '[[channel]]\nname = "urgent"\ntopics = ["urgent"]\ndeadline = "20ms"\n'

Curves = dict[str, list[tuple[float, float]]]


@dataclass(frozen=True)
class Mix:
    costly_filters: int
    urgent_per_bulk: float
    deadline_ms: float = 5
    bulk_deadline_ms: float = 500


LIGHT, HEAVY = Mix(0, 1), Mix(20_000, 200)
MIXES = {"light": LIGHT, "heavy": HEAVY}


class Rig:
    """Talks to deadlines_bench, which can add costly filters but not remove them."""

    def __init__(self, process: "subprocess.Popen[str]", seconds: float) -> None:
        self.process = process
        self.seconds = seconds

    def trial(self, mix: Mix, by_deadline: bool, rate: float, seconds: float,
              window: int = 0) -> dict[str, int]:
        assert self.process.stdin and self.process.stdout
        bulk = rate / (1 + mix.urgent_per_bulk)
        print(mix.costly_filters, int(by_deadline), rate - bulk, bulk, round(mix.deadline_ms * 1000),
              round(mix.bulk_deadline_ms * 1000), round(seconds * 1e6), window,
              file=self.process.stdin, flush=True)
        tally: dict[str, int] = json.loads(self.process.stdout.readline())
        return tally

    def flat_out(self, mix: Mix, seconds: float) -> dict[str, int]:
        """With the broker kept full, and deadlines too long for anything to be refused."""
        return self.trial(replace(mix, deadline_ms=60_000, bulk_deadline_ms=60_000), True, 1, seconds, WINDOW)

    def saturation(self, mix: Mix) -> float:
        """Messages a second."""
        self.flat_out(mix, 0.2)  # Costs are learnt.
        tally = self.flat_out(mix, self.seconds)
        print(f"  saturates at {tally['before_end'] / self.seconds:.0f} a second, "
              f"on {tally['cpu_us'] / tally['elapsed_us']:.2f} cores", flush=True)
        return tally["before_end"] / self.seconds

    def bulk_cost_ms(self, mix: Mix) -> float:
        """CPU time for one bulk message."""
        alone = replace(mix, urgent_per_bulk=1e-6, deadline_ms=60_000, bulk_deadline_ms=60_000)
        tally = self.trial(alone, True, 1, 0.5, 4 if mix.costly_filters else WINDOW)
        return tally["cpu_us"] / 1000 / tally["sent"]

    def failures(self, mix: Mix, by_deadline: bool, rate: float) -> float:
        """In per cent, over a whole number of the bulk channel's periods.

        One stall of the machine can decide a short trial, so a close one is the median of three."""
        period = (1 + mix.urgent_per_bulk) / rate
        seconds = max(self.seconds, min(LEAST_PERIODS * period, LONGEST_TRIAL))
        results: list[float] = []
        for _ in range(3):
            tally = self.trial(mix, by_deadline, rate, period * max(1, round(seconds / period)))
            results.append(100 * (1 - tally["in_time"] / tally["sent"]))
            agreed = len(results) == 2 and (results[0] < 1) == (results[1] < 1)
            if seconds > 2 * self.seconds or results[0] > CLEAR_FAILURE or agreed:
                break
        return statistics.median(results)

    def capacity(self, mix: Mix, by_deadline: bool, saturation: float, at_half_load: float) -> float:
        """The highest rate found with under 1% failures, or NaN.

        It steps by two from a guess that failures grow in proportion, and then bisects."""
        top = HIGHEST_LOAD * saturation
        held, failed = (saturation / 2, math.nan) if at_half_load < 1 else (math.nan, saturation / 2)
        rate = top if at_half_load < 1 else min(saturation / 4, saturation / 2 / at_half_load)
        for _ in range(MOST_TRIALS):
            if self.failures(mix, by_deadline, rate) < 1:
                held = rate
            else:
                failed = rate
            rate = failed / 2 if math.isnan(held) else min(2 * held, math.sqrt(held * failed))
            if held == top or failed < RESOLUTION * held or rate < LOWEST_LOAD * saturation:
                break
        return held


@contextlib.contextmanager
def rig_on(options: argparse.Namespace, cores: list[int]) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [options.build / "bench/deadlines/deadlines_bench", f"{folder}/data", str(len(cores))], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, cores)) as process:
        yield Rig(process, options.seconds)


def plot(options: argparse.Namespace, name: str, title: str, x_label: str, failures: Curves,
         capacities: Curves | None = None) -> None:
    panels = [Panel("refused or late, %", [Series(*curve) for curve in failures.items()])]
    if capacities:
        panels.append(Panel("a second, at under 1%", [Series(*curve) for curve in capacities.items()], True))
    print(f"{title}, by {x_label}")
    for panel in panels:
        for series in panel.series:
            print(f"  {panel.y_label}, {series.name:10}",
                  *(f"{x:.5g}: {y:.2f} " for x, y in series.points), flush=True)
    if options.plots:
        (options.plots / f"deadlines-{name}.svg").write_text(svg_chart(title, x_label, panels))


def sweep_period(options: argparse.Namespace, rig: Rig) -> None:
    for name, mix in MIXES.items():
        most = rig.saturation(mix)
        failures: Curves = {policy: [] for policy in POLICIES}
        for load in LOADS:
            for policy, by_deadline in POLICIES.items():
                failures[policy].append((load * most, rig.failures(mix, by_deadline, load * most)))
        plot(options, name, f"The {name} mix", "messages a second", failures)


def compare(rig: Rig, points: Iterator[tuple[float, Mix, float]]) -> tuple[Curves, Curves]:
    """Failures at half of saturation, and capacities, for each x with its mix and saturation."""
    failures: Curves = {policy: [] for policy in POLICIES}
    capacities: Curves = {policy: [] for policy in POLICIES}
    for x, mix, most in points:
        for policy, by_deadline in POLICIES.items():
            at_half_load = rig.failures(mix, by_deadline, most / 2)
            held = rig.capacity(mix, by_deadline, most, at_half_load)
            failures[policy].append((x, at_half_load))
            capacities[policy].append((x, held))
            print(f"  {x:.3g}, {policy}: {at_half_load:.2f}% at half load; holds {held:.0f}", flush=True)
    return failures, capacities


def sweep_deadline(options: argparse.Namespace, rig: Rig) -> None:
    most = rig.saturation(HEAVY)
    curves = compare(rig, ((ms, replace(HEAVY, deadline_ms=ms), most) for ms in DEADLINES_MS))
    plot(options, "deadline", "The heavy mix: failures at half of saturation, and capacity",
         "deadline of the urgent channel, ms", *curves)


def sweep_cost(options: argparse.Namespace, rig: Rig) -> None:
    mixes = (replace(HEAVY, costly_filters=count) for count in COSTLY_FILTERS)
    curves = compare(rig, ((rig.bulk_cost_ms(mix), mix, rig.saturation(mix)) for mix in mixes))
    plot(options, "cost", "A deadline of 5 ms: failures at half of saturation, and capacity",
         "CPU time of a bulk message, ms", *curves)


def scaling(options: argparse.Namespace, cores: list[int]) -> None:
    """A broker for each core, sharing nothing, shows what the machine itself allows."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(cores) + 1) as pool:
        shared = stack.enter_context(rig_on(options, cores))
        apart = [stack.enter_context(rig_on(options, [core])) for core in cores]
        for name, mix in MIXES.items():
            list(pool.map(Rig.flat_out, [shared, *apart], repeat(mix), repeat(0.1)))  # All are set up.
            rounds = [(apart[0].saturation(mix), shared.saturation(mix),
                       sum(pool.map(Rig.saturation, apart, repeat(mix)))) for _ in range(3)]
            one, every, separate = (statistics.median(each[i] for each in rounds) for i in range(3))
            print(f"{name}: {one:.0f} a second on one core; {every:.0f} on {len(cores)}, x{every / one:.2f}; "
                  f"{separate:.0f} from separate brokers, x{separate / one:.2f}", flush=True)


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
    sweeps = {"period": sweep_period, "deadline": sweep_deadline, "cost": sweep_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*sweeps, "scaling", "slow-subscriber"])
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    parser.add_argument("--mosquitto", default="mosquitto", help="the program's path")
    parser.add_argument("--seconds", type=float, default=1, help="the shortest trial")
    parser.add_argument("--plots", type=Path, help="a folder for charts")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    # Sweeps share a rig where their costly filters allow.
    for group in (["period", "deadline"], ["cost"]):
        if chosen := [part for part in group if part in options.parts]:
            with rig_on(options, cores) as rig:
                for part in chosen:
                    sweeps[part](options, rig)
    if "scaling" in options.parts:
        scaling(options, cores)
    if "slow-subscriber" in options.parts:
        slow_subscriber(options)


if __name__ == "__main__":
    main()
