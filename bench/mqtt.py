#!/usr/bin/env python3
"""Compares Weir's broker with FlashMQ and Mosquitto. Brokers take turns, and each figure is a median."""
import argparse
import json
import os
import resource
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable

import brokers
from brokers import Launcher, Running

Figures = dict[str, float]
Measure = Callable[[Running], Figures]

CPU_WORKLOADS = {
    "QoS 0": "--count 500000",
    "QoS 1": "--qos 1 --count 100000 --window 500",
    "Fan-out to 50": "--subs 50 --count 30000 --window 200",
}


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.tool = str(options.build / "mqtt_load")
        self.runs: int = options.runs
        self.weir = {"Weir": brokers.weir(str(options.build / "weir"))}
        cores = len(os.sched_getaffinity(0))
        self.flashmq = {f"FlashMQ, threads: {n}": brokers.flashmq(options.flashmq, n)
                        for n in sorted({1, cores})}
        self.mosquitto: str = options.mosquitto

    def load(self, broker: Running, flags: str) -> Figures:
        command = [self.tool, "--port", str(broker.port), "--pid", str(broker.pid), *flags.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        figures: Figures = json.loads(done.stdout or "{}")
        if done.returncode != 0 or figures["duplicates"] or figures["refused"]:
            raise SystemExit(f"not every message arrived once: {flags}\n{done.stdout}{done.stderr}")
        return figures

    def compare(self, title: str, launchers: dict[str, Launcher], measure: Measure) -> None:
        """The first launcher is the one that the ratios are to."""
        results: dict[str, list[Figures]] = {name: [] for name in launchers}
        for _ in range(self.runs):
            for name, launch in launchers.items():
                with brokers.running(launch) as broker:
                    results[name].append(measure(broker))
        for figure in next(iter(results.values()))[0]:
            print(f"{title}: {figure}")
            base = 0.0
            for name, runs in results.items():
                values = [run[figure] for run in runs]
                median = statistics.median(values)
                base = base or median
                print(f"  {name:34}{median:12.3f}  ({min(values):.3f} to {max(values):.3f})"
                      f"  x{median / (base or 1):.3g}", flush=True)

    def cpu(self) -> None:
        for title, flags in CPU_WORKLOADS.items():
            def measure(broker: Running) -> Figures:
                return {"CPU us per delivery": self.load(broker, flags)["broker_cpu_us_per_msg"]}
            self.compare(title, self.weir | self.flashmq, measure)

    def latency(self) -> None:
        def measure(broker: Running) -> Figures:
            figures = self.load(broker, "--rate 5000 --count 2500")
            return {"median us": figures["p50_us"], "p99 us": figures["p99_us"]}
        self.compare("5,000 a second", self.weir | self.flashmq, measure)

    def durable(self) -> None:
        """Publishes to an offline session, and then checks that the session gets everything."""
        session = "--qos 1 --pubs 0 --session bench"
        for count, inflight in ((400, 20), (100, 20), (100, 1)):
            def measure(broker: Running) -> Figures:
                self.load(broker, session)
                flags = f"--qos 1 --subs 0 --pubs 50 --count {count} --inflight {inflight}"
                figures = self.load(broker, flags)
                self.load(broker, f"{session} --expect {50 * count} --quiet 30")
                return {"acknowledgements a second": figures["acked"] / figures["seconds"]}
            peer = {"Mosquitto, saving on every change": brokers.mosquitto(self.mosquitto, True)}
            self.compare(f"50 publishers of {count}, {inflight} in flight", peer | self.weir, measure)

    def idle(self) -> None:
        def cpu_seconds(pid: int) -> float:
            stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
            return sum(int(path.read_text().split()[0]) for path in stats) / 1e9

        def measure(broker: Running) -> Figures:
            before = cpu_seconds(broker.pid)
            time.sleep(2)
            idle = (cpu_seconds(broker.pid) - before) / 2
            figures = self.load(broker, "--idle 10000 --count 1")
            return {"MiB for 10,000 connections": (figures["rss_kb"] - figures["rss_before_kb"]) / 1024,
                    "per cent of a core with none": 100 * idle}
        self.compare("Idle", {"Mosquitto": brokers.mosquitto(self.mosquitto)} | self.weir, measure)


def main() -> None:
    parts = ["cpu", "latency", "durable", "idle"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build/release"), help="holds weir and mqtt_load")
    parser.add_argument("--flashmq", default="flashmq", help="the program's path")
    parser.add_argument("--mosquitto", default="mosquitto", help="the program's path")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    bench = Bench(options)
    for part in [options.only] if options.only else parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
