#!/usr/bin/env python3
"""What it costs a message to cross between two nodes of three, beside staying on a single Weir."""
import argparse
import statistics
import time

import clusters
from clusters import Node, Subscriber


def subscribe(publisher: Node, receiver: Node, topic: str) -> tuple[Subscriber, float]:
    """Also gives the seconds from SUBACK until the publisher's node had the subscription."""
    def known() -> int:
        return sum(node["filters"] for node in publisher.api("cluster")["nodes"])

    before = known()
    subscriber = Subscriber(receiver, topic)
    start = time.monotonic()
    while publisher is not receiver and known() == before:
        time.sleep(0.001)
    return subscriber, time.monotonic() - start


def measure(title: str, nodes: list[Node], count: int) -> None:
    publisher, receiver = nodes[0], nodes[-1]
    payloads = [f"{i:<100}" for i in range(count)]
    for qos in (0, 1):
        subscriber, _ = subscribe(publisher, receiver, f"load/{qos}")
        cpu, start = clusters.cpu_seconds(nodes), time.monotonic()
        for first in range(0, count, 20_000):  # In bursts that no queue has to drop.
            publisher.publish(f"load/{qos}", payloads[first:first + 20_000], qos, window=1000)
            subscriber.wait(min(first + 20_000, count))
        cpu, wall = clusters.cpu_seconds(nodes) - cpu, time.monotonic() - start
        if [payload.decode() for payload in subscriber.payloads] != payloads:
            raise SystemExit("not every message arrived once and in order")
        print(f"{title}, QoS {qos}: {1e6 * cpu / count:.2f} CPU us a message, {count / wall:,.0f} a second")
    for qos in (0, 1):
        subscriber, _ = subscribe(publisher, receiver, f"single/{qos}")
        delays = []
        for sent in range(1, 201):
            start = time.monotonic()
            publisher.publish(f"single/{qos}", ["x"], qos)
            subscriber.wait(sent)
            delays.append(time.monotonic() - start)
        print(f"{title}, QoS {qos}: {1e3 * statistics.median(delays):.2f} ms from connect to delivery")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", default="build/release/weir", help="the program's path")
    parser.add_argument("--count", type=int, default=400_000)
    options = parser.parse_args()
    with clusters.one_node(options.weir) as node:
        measure("One node", [node], options.count)
    with clusters.cluster(options.weir) as (nodes, _):
        measure("Across", nodes, options.count)
        spreads = [subscribe(nodes[0], nodes[-1], f"new/{i}")[1] for i in range(50)]
        print(f"Spreading: {1e3 * statistics.median(spreads):.0f} ms, and {1e3 * max(spreads):.0f} at most")
        cpu = clusters.cpu_seconds(nodes)
        time.sleep(5)
        print(f"Idle: {100 * (clusters.cpu_seconds(nodes) - cpu) / 5 / len(nodes):.1f}% of a core a node")


if __name__ == "__main__":
    main()
