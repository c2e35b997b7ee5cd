#!/usr/bin/python3
"""Drive a real server through a rising and falling load, and compare it with the simulation of that load.

`trading` runs examples/trading.sql on the cores at hand. `sleeper` runs weir_sleeper with 12 threads and a
rule that sleeps for each row.
"""
import argparse
import json
import math
import os
import random
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from svg_chart import Panel, Series, svg_chart

EXAMPLES = Path(__file__).parents[1] / "examples"
sys.path.append(str(EXAMPLES))
from trading_quotes import SYMBOLS, symbol_weights  # noqa: E402

SLEEPER = """CREATE RULE trend AS SELECT symbol, sleep(2000) AS n FROM topic('quotes/{symbol}')
  GROUP BY symbol, tumble(rows => 1) INTO topic('trends') WITH (latency => '9ms');"""
Json = dict[str, Any]


@dataclass
class Experiment:
    program: str
    rule: str
    threads: int  # 0 for one a core.
    peak_rate: int
    warm_up_rows: int  # Fills windows, so that the load is the rule's steady one.


EXPERIMENTS = {
    "trading": Experiment("weir", (EXAMPLES / "trading.sql").read_text(), 0, 400_000, 3_000_000),
    "sleeper": Experiment("weir_sleeper", SLEEPER, 12, 3_500, 0),
}


def quote_packets(count: int) -> list[bytes]:
    chance = random.Random(1)
    packets = []
    for index, symbol in enumerate(chance.choices(range(SYMBOLS), symbol_weights(), k=count)):
        topic, bid = f"quotes/S{symbol}".encode(), chance.uniform(99, 101)
        body = struct.pack(">H", len(topic)) + topic
        body += f'{{"seconds":{index},"bid":{bid:.2f},"ask":{bid + 0.02:.2f}}}'.encode()
        packets.append(bytes([0x30, len(body)]) + body)
    return packets


class Publisher:
    """Sends quotes at QoS 0, from a long loop of ready packets."""

    def __init__(self, port: int) -> None:
        self.packets, self.sent = quote_packets(200_000), 0
        self.link = socket.create_connection(("127.0.0.1", port))
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.link.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        self.link.recv(4)

    def send(self, count: int) -> None:
        while count > 0:
            first = self.sent % len(self.packets)
            some = self.packets[first:first + count]
            self.link.sendall(b"".join(some))
            self.sent, count = self.sent + len(some), count - len(some)

    def follow(self, rates: list[float]) -> None:
        """Arrivals are a Poisson process, as far as a sleep can tell them apart."""
        chance, start = random.Random(2), time.monotonic()
        due = 0.0
        while due < len(rates):
            count, now = 0, time.monotonic() - start
            while due <= now and due < len(rates):
                together = 1 + int(rates[int(due)]) // 10_000
                count += together
                due += chance.expovariate(rates[int(due)] / together)
            self.send(count)
            time.sleep(max(0.0, start + due - time.monotonic()))


def start_server(build: Path, experiment: Experiment, folder: Path) -> tuple[subprocess.Popen[bytes], str]:
    (folder / "rule.sql").write_text(experiment.rule)
    threads = ["--threads", str(experiment.threads)] if experiment.threads else []
    with open(folder / "log", "w") as log:
        server = subprocess.Popen([str(build.resolve() / experiment.program), "serve", "rule.sql", *threads,
                                   "--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0"], cwd=folder, stderr=log)
    while "ready, with HTTP" not in (text := (folder / "log").read_text()):
        if server.poll() is not None:
            sys.exit(text)
        time.sleep(0.05)
    return server, text


def watch(status: Callable[[], Json], seconds: int) -> list[Json]:
    start, steps = time.monotonic(), []
    for second in range(1, seconds + 1):
        time.sleep(max(0.0, start + second - time.monotonic()))
        steps.append(status()["elastic"]["operators"][0])
    return steps


def run_live(build: Path, experiment: Experiment, rates: list[float], folder: Path) -> list[Json]:
    server, log = start_server(build, experiment, folder)
    url = log.split("ready, with HTTP on ")[1].split()[0]
    token = (folder / "weir-data/token").read_text().strip()

    def status() -> Json:
        headers = {"Authorization": f"Bearer {token}"}
        request = urllib.request.Request(url + "/api/v1/rules/trend", None, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return dict(json.load(reply))

    try:
        publisher = Publisher(int(log.split("listening on ")[1].split()[0].rsplit(":", 1)[1]))
        publisher.send(experiment.warm_up_rows)
        while status()["rows_in"] < publisher.sent:
            time.sleep(0.1)
        publisher.follow(rates[:1] * 3)
        with ThreadPoolExecutor() as pool:
            steps = pool.submit(watch, status, len(rates))
            publisher.follow(rates)
        print(f"{status()['rows_in']} of {publisher.sent} rows were read")
        return steps.result()
    finally:
        server.terminate()
        server.wait()


def simulate(build: Path, steps: list[Json], rates: list[float], cores: int, folder: Path) -> Json:
    """With the measured service time, and the load at its true scale."""
    service_ms = statistics.median(step["service_time_ms"] for step in steps)
    (folder / "trace.csv").write_text("\n".join(["value", *map(str, rates)]))
    (folder / "keys").write_text(" ".join(map(str, symbol_weights())))
    flags = {"trace": "trace.csv", "keys": "keys", "max-replicas": cores, "move-time": "0s",
             "service-time": f"{max(1, round(service_ms * 1000))}us", "peak-rate": max(rates),
             "target": steps[0]["target_ms"] / max(service_ms, 0.001)}
    command = [str(build.resolve() / "weir"), "simulate", "elastic", "--json"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    output = subprocess.check_output(command, cwd=folder)
    print(f"a row took {service_ms * 1000:.1f} µs")
    return dict(json.loads(output.splitlines()[0]))


def plot(name: str, steps: list[Json]) -> str:
    def series(label: str, key: str, dashed: bool = False) -> Series:
        values = [math.nan if step[key] is None else step[key] for step in steps]
        return Series(label, list(enumerate(values)), dashed)

    latencies = [series("measured", "measured_latency_ms"), series("predicted", "predicted_latency_ms", True),
                 series("target", "target_ms", True)]
    return svg_chart(f"Elasticity in a running server: {name}", "seconds", [
        Panel("rows a second", [series("measured", "rate"), series("predicted", "forecast", True)]),
        Panel("replicas", [series("measured", "replicas")]),
        Panel("mean latency (ms)", latencies, log_y=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--peak-rate", type=int)
    parser.add_argument("--svg", type=Path)
    options = parser.parse_args()
    experiment = EXPERIMENTS[options.experiment]
    peak = options.peak_rate or experiment.peak_rate
    phases = [2 * math.pi * second / options.seconds for second in range(options.seconds)]
    rates = [peak * (0.54 - 0.46 * math.cos(phase)) for phase in phases]

    with tempfile.TemporaryDirectory() as folder:
        steps = run_live(options.build, experiment, rates, Path(folder))
        cores = experiment.threads or len(os.sched_getaffinity(0))
        simulated = simulate(options.build, steps, rates, cores, Path(folder))
    live = {name: steps[-1][name] - steps[0][name] for name in ("violations", "reconfigurations")}
    live["mean_replicas"] = statistics.mean(step["replicas"] for step in steps)
    print("| | Violations | Reconfigurations | Mean replicas |\n|---|---|---|---|")
    for name, run in ("Server", live), ("Simulated", simulated):
        print(f"| {name} | {run['violations']} | {run['reconfigurations']} | {run['mean_replicas']:.2f} |")
    if options.svg:
        options.svg.write_text(plot(options.experiment, steps))


if __name__ == "__main__":
    main()
