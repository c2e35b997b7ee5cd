#!/usr/bin/python3
"""Count the bytes on two long links for an aggregate at its consumer, and as Weir places it. Needs root."""
import argparse
import collections
import contextlib
import datetime
import importlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
os.environ.setdefault("WEIR", str(ROOT / "build/release/weir"))
sys.path.append(str(ROOT / "tests/e2e"))
harness, rules, sites = map(importlib.import_module, ("harness", "rules", "sites"))

WINDOW_SECONDS = 5
RULE = f"""CREATE RULE stats AS
    SELECT device, window_start, count(*) AS n, sum(value) AS total, max(value) AS peak
    FROM topic('plant/{{device}}', time => ts, lateness => '3s')
    GROUP BY device, tumble('{WINDOW_SECONDS}s') INTO topic('stats', qos => 1)"""


def check_rows(consumer: Any, sent: list[tuple[str, int, int]]) -> int:
    """Compares the rule's rows with the readings summed up here, and returns how many there are."""
    groups = collections.defaultdict(list)
    for device, milliseconds, value in sent:
        groups[device, milliseconds // 1000 // WINDOW_SECONDS * WINDOW_SECONDS].append(value)
    expected = sorted((*key, len(values), sum(values), max(values)) for key, values in groups.items())
    found = sorted((row["device"], datetime.datetime.fromisoformat(row["window_start"]).timestamp(),
                    row["n"], row["total"], row["peak"]) for row in rules.rows(consumer, len(expected)))
    if found != expected or not consumer.messages.empty():
        sys.exit(f"wrong rows: {sorted(set(found) ^ set(expected))[:6]}")
    return len(found)


@contextlib.contextmanager
def running(settings: str, rates: dict[str, int], devices: int) -> Iterator[tuple[Any, Any]]:
    with tempfile.TemporaryDirectory() as folder, \
            sites.Sites(Path(folder), config=f"\n[placement]\n{settings}\n") as cluster:
        consumer = cluster["n1"].connect()
        consumer.subscribe("stats", 1)
        cluster["n1"].http("/api/v1/sql", RULE)
        time.sleep(2)
        with sites.Devices(cluster, rates, devices) as plant:
            yield cluster, plant
        print(f"  {check_rows(consumer, plant.sent)} rows from {len(plant.sent)} readings are right")


def host_of_stage(cluster: Any) -> str:
    time.sleep(0.2)  # Asking is not free.
    operators = json.loads(cluster["n1"].http("/api/v1/cluster"))["operators"]
    return " ".join(each["node"] for each in operators if "tumble" in each["operator"])


def link_rate(settings: str, args: argparse.Namespace) -> float:
    with running(settings, {"leaf1": args.rate, "leaf2": args.rate}, args.devices) as (cluster, _):
        time.sleep(10)
        before, began = cluster.long_link_bytes(), time.monotonic()
        time.sleep(args.seconds)
        rate: float = (cluster.long_link_bytes() - before) / (time.monotonic() - began)
        print(f"{settings}: {rate:,.0f} bytes a second, with the stage at {host_of_stage(cluster)}")
    return rate


def follow(args: argparse.Namespace) -> None:
    """Without summaries, since with them no source is heavy."""
    light = args.rate // 20
    with running("decompose = false", {"leaf1": args.rate, "leaf2": light}, args.devices) as (cluster, plant):
        for heavy, other in (("leaf1", "leaf2"), ("leaf2", "leaf1")):
            plant.rates, began = {heavy: args.rate, other: light}, time.monotonic()
            harness.wait_for(lambda: host_of_stage(cluster) == heavy, "the move")
            print(f"{heavy} became heavy, and the stage was there {time.monotonic() - began:.0f} s later")
            time.sleep(10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("bytes", "follow"))
    parser.add_argument("--rate", type=int, default=2000, help="readings a second at each site")
    parser.add_argument("--devices", type=int, default=10, help="at each site")
    parser.add_argument("--seconds", type=int, default=20)
    args = parser.parse_args()
    if args.what == "follow":
        return follow(args)
    ratio = link_rate('strategy = "consumer"', args) / link_rate('strategy = "network"', args)
    print(f"{ratio:.1f} times fewer bytes")


if __name__ == "__main__":
    main()
