#!/usr/bin/python3
"""Routes MQTT events by content through ten Open vSwitches, cuts a link, and cleans up. Run it as root."""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from clients import Clients, Event
from testbed import HOSTS, HUB, LINKS, Testbed

HERE = Path(__file__).resolve().parent
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Each host watches its own band of temperatures, at high load.
BANDS = {host: (12 * i, 12 * i + 20) for i, host in enumerate(HOSTS)}


def wants(host: str, event: Event) -> bool:
    return bool(BANDS[host][0] <= event["temp"] <= BANDS[host][1] and event["load"] > 600)


def send(testbed: Testbed, clients: Clients, numbers: range) -> None:
    before = testbed.total("events_sent_total")
    events = [
        (
            random.choice(list(HOSTS)),
            {"id": i, "temp": random.uniform(0, 100), "load": random.randint(0, 1000)},
        )
        for i in numbers
    ]
    deliveries = clients.publish(events, wants)
    if deliveries != sum(counts[i] for counts in clients.received.values() for i in numbers):
        sys.exit("an event arrived twice, or where it was not wanted")
    print(
        f"{len(numbers)} events made {deliveries} deliveries, exactly those that were due;"
        f" {testbed.total('events_sent_total') - before} of the events crossed the fabric."
    )


def demonstrate(testbed: Testbed, events: int) -> None:
    print("Starting 10 switches, a controller, NATS and 8 nodes...", flush=True)
    testbed.start()
    clients = Clients(testbed)
    clients.subscribe(
        {host: [f"temp BETWEEN {low} AND {high} AND load > 600"] for host, (low, high) in BANDS.items()}
    )
    testbed.wait_until_settled()
    send(testbed, clients, range(events))
    print(f"Cutting the link {testbed.cut_busiest_link()}.", flush=True)
    testbed.wait_until_settled(len(LINKS) - 1)
    send(testbed, clients, range(events, 2 * events))
    print("\n" + testbed.run(HUB, testbed.weir, "fabric", "status"))


def suggest(testbed: Testbed) -> None:
    def on(where: str, words: str) -> None:
        print(f"  ip netns exec {testbed.prefix}{where} {testbed.weir} {words}")

    print("Try these, and end with Ctrl-C:")
    on("h8", "sub -t 'plant/#' --where 'temp > 90'")
    on("h1", """pub -t plant/a -m '{"temp": 95, "load": 1}'""")
    on(HUB, f"fabric status --data {testbed.folder}/weir-fabric")
    print(f"  OVS_RUNDIR={testbed.folder} ovs-ofctl -O OpenFlow13 dump-flows edge4", flush=True)


def end_once(*_: object) -> None:
    """A second Ctrl-C must not cut the cleaning up short."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    built = HERE.parents[1] / "build/release/weir"
    parser.add_argument("--weir", default=str(built) if built.exists() else "weir", help="the program to run")
    parser.add_argument(
        "--events", type=int, default=10_000, help="how many to send before the cut, and after it"
    )
    parser.add_argument("--stay", action="store_true", help="keep the network until Ctrl-C")
    options = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces need root")
    for program in (options.weir, "ip", "ethtool", "ovs-vswitchd", "nats-server"):
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin"):
            parser.error(f"cannot find {program}; see docs/fabric.md")
    for ending in ENDINGS:
        signal.signal(ending, end_once)
    weir = os.path.abspath(shutil.which(options.weir) or options.weir)
    with tempfile.TemporaryDirectory(prefix="weir-fabric-") as folder:
        with Testbed(Path(folder), weir, (HERE / "weir.toml").read_text()) as testbed:
            demonstrate(testbed, options.events)
            if options.stay:
                suggest(testbed)
                signal.pause()


if __name__ == "__main__":
    main()
