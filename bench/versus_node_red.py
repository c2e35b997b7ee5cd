#!/usr/bin/env python3
"""MQTT in, a windowed rule, MQTT out: Weir beside Mosquitto with Node-RED. Both must give the right rows."""
import argparse
import collections
import contextlib
import json
import random
import statistics
import threading
import time
from pathlib import Path
from typing import Callable, ContextManager, Iterator

import brokers
import node_red
from clusters import Node, Subscriber, one_node
from many_rules import connect, packet, text

DEVICES = 100
WINDOW = 10_000  # Events in each window of ten seconds of their own time.
WARM_UP = 3  # Windows that are not measured, in which Node.js compiles the flow.
START = 1_700_000_000
# Like the flow, it closes a window at the first event of the next.
RULE = """CREATE RULE stats AS
  SELECT device, epoch(window_start) AS start, count(*) AS n, avg(temp) AS mean, max(temp) AS peak
  FROM topic('plant/{{device}}', time => ts, lateness => '0s', idle => 'wait')
  GROUP BY device, tumble('10s') INTO topic('stats/{{device}}', qos => {qos})"""

Row = tuple[str, int, int, float, float]
Setup = Callable[[int], ContextManager[Node]]


def workload(windows: int, qos: int) -> tuple[list[bytes], list[Row]]:
    """The packets, and the rows of every window but the last, which only closes the one before."""
    chance, packets = random.Random(1), []
    temps = collections.defaultdict(list)
    for i in range((windows + 1) * WINDOW):
        device, ts, temp = f"pump-{i % DEVICES}", START + i * 10 // WINDOW, chance.randrange(400) / 4
        payload = json.dumps({"ts": ts, "temp": temp, "rpm": chance.randrange(3000), "state": "running"})
        identifier = (i % 60_000 + 1).to_bytes(2, "big") if qos else b""
        packets.append(packet(0x30 | qos << 1, text(f"plant/{device}") + identifier + payload.encode()))
        if i < windows * WINDOW:
            temps[device, ts - ts % 10].append(temp)
    return packets, sorted((*key, len(each), sum(each) / len(each), max(each)) for key, each in temps.items())


def cpu_seconds(node: Node) -> float:
    """From the scheduler's clock, since Weir's runs are too short to count in ticks."""
    tasks = [task for pid in node.pids for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def measure(node: Node, packets: list[bytes], expected: list[Row], rate: int) -> tuple[float, float]:
    """Events a second, and a CPU-second. Flat out if `rate` is 0, two windows ahead of the rows at most."""
    out = Subscriber(node, "stats/+")
    burst = max(1, rate // 1000) if rate else WINDOW // 10
    bursts = [b"".join(packets[first:first + burst]) for first in range(0, len(packets), burst)]
    first_measured = WARM_UP * WINDOW // burst + 1
    with connect(node.port) as client:
        def discard_acknowledgements() -> None:
            with contextlib.suppress(OSError):
                while client.recv(1 << 16):
                    pass
        threading.Thread(target=discard_acknowledgements, daemon=True).start()
        client.sendall(b"".join(bursts[:first_measured]))
        out.wait(WARM_UP * DEVICES)
        measured = bursts[first_measured:-WINDOW // burst + 1]
        cpu, began = cpu_seconds(node), time.perf_counter()
        for index, data in enumerate(measured):
            out.wait((WARM_UP + index * burst // WINDOW - 1) * DEVICES)
            if rate:
                time.sleep(max(0, began + index * burst / rate - time.perf_counter()))
            client.sendall(data)
        out.wait(len(expected))
        seconds, cpu = time.perf_counter() - began, cpu_seconds(node) - cpu
    rows = out.rows(len(expected))
    if sorted((row["device"], row["start"], row["n"], row["mean"], row["peak"]) for row in rows) != expected:
        raise SystemExit(f"{node.name} gave wrong rows")
    return len(measured) * burst / seconds, len(measured) * burst / cpu


def setups(options: argparse.Namespace) -> dict[str, Setup]:
    @contextlib.contextmanager
    def weir(qos: int) -> Iterator[Node]:
        with one_node(options.weir) as node:
            node.api("sql", RULE.format(qos=qos))
            yield node

    @contextlib.contextmanager
    def two_programs(qos: int) -> Iterator[Node]:
        with brokers.running(brokers.mosquitto(options.mosquitto, in_flight=1000)) as broker, \
                node_red.running(options.node_red, broker.port, qos) as pid:
            time.sleep(0.5)  # It subscribes just after it says that it has connected.
            yield Node("Node-RED", broker.port, "", "", [broker.pid, pid])
    return {"Weir": weir, "Mosquitto and Node-RED": two_programs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", default="build/release/weir")
    parser.add_argument("--mosquitto", default="mosquitto")
    parser.add_argument("--node-red", default="node-red")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for qos, rate, windows in ((0, 0, 30), (1, 0, 10), (0, 10_000, 3), (1, 10_000, 3)):
        packets, expected = workload(WARM_UP + windows, qos)
        results = collections.defaultdict(list)
        for _ in range(options.runs):
            for name, setup in setups(options).items():
                with setup(qos) as node:
                    results[name].append(measure(node, packets, expected, rate))
        print(f"QoS {qos}, " + (f"{rate:,} a second" if rate else "flat out"))
        medians = {name: [statistics.median(each) for each in zip(*runs)] for name, runs in results.items()}
        for name, (per_second, per_cpu) in medians.items():
            print(f"  {name:24}{per_second:12,.0f} a second{per_cpu:12,.0f} a CPU-second")
        ours, theirs = medians.values()
        print(f"  {'ratio':24}{ours[0] / theirs[0]:12.1f}{ours[1] / theirs[1]:21.1f}", flush=True)


if __name__ == "__main__":
    main()
