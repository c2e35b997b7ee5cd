#!/usr/bin/python3
"""Packets on links, and the time until a subscription is active, on ten Open vSwitches. Needs root.

Switches in software show correctness and traffic. They say nothing of the latency of hardware.
"""

import argparse
import itertools
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/fabric"
sys.path.append(str(EXAMPLE))

from clients import Clients, Event  # noqa: E402
from testbed import HOSTS, Testbed  # noqa: E402

NAMES = ("x", "y", "z")
RANDOM = random.Random(1)
HOT_SPOTS = [[RANDOM.uniform(0.1, 0.9) for _ in NAMES] for _ in range(7)]
Box = list[tuple[float, float]]


def point() -> list[float]:
    """The skewed workload of bench/fabric/workload.h."""
    spot = RANDOM.choices(HOT_SPOTS, [1 / rank for rank in range(1, 8)])[0]
    return [min(1, max(0, RANDOM.gauss(centre, 0.05))) for centre in spot]


def box() -> Box:
    return [(centre - (reach := RANDOM.uniform(0.01, 0.1) / 2), centre + reach) for centre in point()]


def distance(a: str, b: str) -> int:
    i, j = int(a[1]) - 1, int(b[1]) - 1
    return 0 if i == j else 2 if i // 2 == j // 2 else 4 if i // 4 == j // 4 else 6


class Run:
    def __init__(self, testbed: Testbed) -> None:
        self.testbed, self.clients = testbed, Clients(testbed)
        self.boxes: dict[str, list[Box]] = {host: [] for host in HOSTS}
        self.ids = itertools.count()

    def subscribe_up_to(self, count: int) -> None:
        new = {
            host: [box() for _ in range(count // len(HOSTS) - len(boxes))]
            for host, boxes in self.boxes.items()
        }
        self.clients.subscribe(
            {
                host: [
                    " AND ".join(f"{name} BETWEEN {low} AND {high}" for name, (low, high) in zip(NAMES, each))
                    for each in boxes
                ]
                for host, boxes in new.items()
            }
        )
        for host, boxes in new.items():
            self.boxes[host] += boxes
        self.testbed.wait_until_settled()

    def traffic(self, count: int) -> None:
        points = {next(self.ids): point() for _ in range(count)}
        events: list[tuple[str, Event]] = [
            (RANDOM.choice(list(HOSTS)), {"id": i, **dict(zip(NAMES, at))}) for i, at in points.items()
        ]
        wanting = {
            i: [
                host
                for host, boxes in self.boxes.items()
                if any(a <= x <= b and c <= y <= d and e <= z <= f for (a, b), (c, d), (e, f) in boxes)
            ]
            for i, (x, y, z) in points.items()
        }
        before = sum(self.testbed.packets().values())
        deliveries = self.clients.publish(events, lambda host, event: host in wanting[event["id"]])
        packets = sum(self.testbed.packets().values()) - before
        if deliveries != sum(counts[i] for counts in self.clients.received.values() for i in points):
            sys.exit("an event arrived twice, or where it was not wanted")
        remote = sum(any(host != source for host in wanting[event["id"]]) for source, event in events)
        broker = min(
            sum(distance(at, end) for source, event in events for end in {source, *wanting[event["id"]]})
            for at in HOSTS
        )
        total = self.testbed.total
        print(f"{total('events_sent_total')} of the {remote} events for other hosts took the fabric.")
        print(f"False positives: {total('false_positives_total') / total('events_received_total'):.0%}.")
        print(f"Packets on links for each event, beacons and probes included: {packets / count:.1f}.")
        print(f"A central broker's, calculated: {broker / count:.1f}. Ratio: {packets / broker:.2f}.")

    def time_one_subscription(self) -> tuple[float, float]:
        """Seconds until an event arrives, and until one takes the fabric. It is at an edge of the space."""
        corner = {
            "x": RANDOM.choice([0, 1]),
            "y": RANDOM.choice([0, 1]),
            "z": RANDOM.random(),
            "trial": next(self.ids),
        }
        wanted = "$where/" + " AND ".join(f"{name} = {value}" for name, value in corner.items()) + "/plant/#"
        received, sent = self.clients.received["h8"], self.testbed.metrics("h1")["events_sent_total"]
        count, first, start = len(received), None, time.monotonic()
        self.clients.paho["h8"].subscribe(wanted)
        while True:
            self.clients.publish([("h1", {"id": next(self.ids), **corner})], lambda *_: False)
            time.sleep(0.005)
            if first is None and len(received) > count:
                first = time.monotonic() - start
            if first is not None and self.testbed.metrics("h1")["events_sent_total"] > sent:
                return first, time.monotonic() - start

    def activation(self, subscriptions: int) -> None:
        times = [self.time_one_subscription() for _ in range(9)]
        print(f"Beside {subscriptions} subscriptions, a new one delivers after (median and longest of 9):")
        for way, each in zip(("by any path", "through the fabric"), zip(*times)):
            print(f"  {1000 * statistics.median(each):.0f} ms, {1000 * max(each):.0f} ms {way}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=EXAMPLE.parents[1] / "build/release/weir")
    weir = parser.parse_args().weir.resolve()
    print(str(__doc__).splitlines()[-1])
    attributes = ", ".join(f'{{name = "{name}", min = 0, max = 1}}' for name in NAMES)
    table = (
        '[fabric]\nkey_file = "fabric.key"\ninterface = "fab0"\ntopics = ["plant/#"]\nsample = "sample.csv"\n'
        f"attributes = [{attributes}]\n"
    )
    with tempfile.TemporaryDirectory() as folder, Testbed(Path(folder), str(weir), table) as testbed:
        Path(folder, "sample.csv").write_text(
            "x,y,z\n" + "".join("{},{},{}\n".format(*point()) for _ in range(5000))
        )
        testbed.start()
        run = Run(testbed)
        run.subscribe_up_to(1000)
        run.traffic(10_000)
        run.activation(1000)
        run.subscribe_up_to(10_000)
        run.activation(10_000)


if __name__ == "__main__":
    main()
