#!/usr/bin/env python3
"""What a rule costs on three nodes against one, how it scales out, what it stores, and how it survives."""
import argparse
import collections
import os
import random
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any, Sequence

from clusters import Node, Subscriber, cluster, cpu_seconds, one_node, resident_mib

DEVICES = 100
START = 1_700_000_000
WINDOWED = """CREATE RULE r AS SELECT device, window_start, count(*) AS n, max(temp) AS peak
  FROM topic('in', time => ts) GROUP BY device, tumble('1m') INTO topic('out')"""
ALARM = """CREATE RULE r AS SELECT device, alarm, ts FROM topic('in', time => ts)
  ALARM BY device WHEN temp > 99.9 CLEAR WHEN temp < 99 INTO topic('out')"""
WAIT = f"""[[operator]]
name = "wait"
command = ["{sys.executable}", "{Path(__file__).resolve().parents[1]}/examples/operators/wait.py"]
stateless = true
deterministic = true
"""
WORDS = """CREATE STREAM words AS SELECT word FROM topic('text', format => 'text'),
  unnest(string_split(value, chr(10))) AS line, unnest(regexp_extract_all(lower(line), '[a-z]+')) AS word;
  CREATE RULE r AS SELECT word, count(*) AS n FROM {} GROUP BY word INTO topic('out')"""


def readings(first: int, count: int) -> list[str]:
    """Each device once a second."""
    chance = random.Random(first)
    return [f'{{"device":"pump-{i % DEVICES}","ts":{START + i // DEVICES},'
            f'"temp":{chance.uniform(0, 100):.2f},"rpm":{chance.randrange(3000)}}}'
            for i in range(first, first + count)]


def run_rule(nodes: Sequence[Node], rule: str, payloads: list[str], qos: int) -> tuple[float, list[str]]:
    """Publishes at the first node, creates at the second and subscribes at the third. Gives CPU-seconds."""
    out = Subscriber(nodes[-1], "out")
    nodes[len(nodes) // 2].api("sql", rule)
    time.sleep(2)
    before = cpu_seconds(nodes)
    last = [f'{{"device":"~","ts":{START + days * 86_400},"temp":100}}' for days in (10, 20)]
    nodes[0].publish("in", payloads + last, qos)
    out.wait_until(lambda: bool(out.payloads) and b'"~"' in out.payloads[-1])
    return cpu_seconds(nodes) - before, sorted(row.decode() for row in out.payloads if b'"~"' not in row)


def cost(options: argparse.Namespace) -> None:
    payloads = readings(0, options.rows)
    for name, rule in (("window", WINDOWED), ("alarm", ALARM)):
        for qos in (1, 0):
            with one_node(options.weir) as node:
                alone, expected = run_rule([node], rule, payloads, qos)
            with cluster(options.weir) as (nodes, _):
                split, rows = run_rule(nodes, rule, payloads, qos)
            if rows != expected:
                raise SystemExit(f"the cluster's {len(rows)} rows differ from one node's {len(expected)}")
            print(f"{name}, QoS {qos}: {len(payloads) / alone:,.0f} rows a CPU-second on one node, "
                  f"{len(payloads) / split:,.0f} on three with NATS: {alone / split:.2f}", flush=True)


def scale(options: argparse.Namespace) -> None:
    rates = []
    for instances in (1, 3):
        with cluster(options.weir, f"[elastic]\nmax_replicas = {instances}\n{WAIT}") as (nodes, _):
            out, count = Subscriber(nodes[2], "out"), 6000 * instances
            nodes[1].api("sql", "CREATE STREAM s AS SELECT n FROM topic('in');"
                                "CREATE RULE r AS SELECT n FROM wait(s, ms => 2) INTO topic('out')")
            nodes[0].publish("in", [f'{{"n":{n}}}' for n in range(count)], 1)
            out.wait(count // 2)
            began, done = time.monotonic(), len(out.payloads)
            running = [each for each in nodes[0].api("cluster")["operators"] if each["operator"] == "wait"]
            if sorted(row["n"] for row in out.rows(count)) != list(range(count)) or len(running) != instances:
                raise SystemExit("rows were lost or repeated, or it did not scale out")
            rates.append((count - done) / (time.monotonic() - began))
    print(f"{rates[0]:.0f} rows/s with one instance, {rates[1]:.0f} with three: {rates[1] / rates[0]:.2f}")


def flat(options: argparse.Namespace) -> None:
    """A steady 20,000 messages a second. Peaks over each of ten stretches."""
    with cluster(options.weir) as (nodes, folder):
        Subscriber(nodes[2], "out")
        nodes[1].api("sql", WINDOWED)
        samples, began = [], time.monotonic()
        for second in range(10 * options.seconds):
            nodes[0].publish("in", readings(second * 20_000, 20_000), 1)
            files = [each for each in folder.rglob("*.blk") if "streams" in each.parts]
            live = sum(each["stored_bytes"] for each in nodes[1].api("cluster")["operators"])
            samples.append((live / 2 ** 20,
                            sum(each.stat().st_size for each in files if each.exists()) / 2 ** 20,
                            resident_mib([node.pids[0] for node in nodes]),
                            resident_mib([node.pids[1] for node in nodes])))
            time.sleep(max(0, began + second + 1 - time.monotonic()))
        for end in range(options.seconds, 11 * options.seconds, options.seconds):
            live, stored, weir, nats = map(max, zip(*samples[end - options.seconds:end]))
            print(f"by {end} s: {live:.2f} MiB in the operators' logs, {stored:.1f} in all streams' files; "
                  f"resident, Weir {weir:.0f} MiB and NATS {nats:.0f} MiB")


def count_words(options: argparse.Namespace, source: str, victim: Any = None) -> str:
    paragraphs = options.text.read_text(encoding="utf-8").split("\n\n")
    half = len(paragraphs) // 2
    expected = collections.Counter(re.findall("[a-z]+", " ".join(paragraphs).lower()))
    with cluster(options.weir, WAIT) as (nodes, _):
        survivors = [node for i, node in enumerate(nodes) if victim is None or (i, 0) != victim]
        out = Subscriber(survivors[-1], "out")
        nodes[1].api("sql", WORDS.format(source))
        time.sleep(2)
        nodes[victim[0] if victim else 0].publish("text", paragraphs[:half], 1)
        if victim:
            os.kill(nodes[victim[0]].pids[victim[1]], signal.SIGKILL)
        began = time.monotonic()
        survivors[0].publish("text", paragraphs[half:], 1)
        counts = collections.defaultdict(list)
        for row in out.rows(sum(expected.values())):
            counts[row["word"]].append(row["n"])
        took = time.monotonic() - began
        if counts != {word: list(range(1, n + 1)) for word, n in expected.items()}:
            raise SystemExit("a count has a gap or a repeat")
        instances = sum(each["operator"] == "wait" for each in survivors[0].api("cluster")["operators"])
    return (f"{sum(map(len, counts.values())):,} words, {len(counts):,} distinct, "
            f"{len(counts['the']):,} of 'the'; done after {took:.1f} s"
            + (f", on {instances} instances" if instances else ""))


def words(options: argparse.Namespace) -> None:
    print("undisturbed:", count_words(options, "words"))
    print("through a scale-out:", count_words(options, "wait(words, ms => 0.4)"), flush=True)
    for process, name in enumerate(("Weir", "NATS")):
        for node in range(3):
            print(f"kill -9 of {name} {node + 1}:", count_words(options, "words", (node, process)))


def main() -> None:
    parts = {part.__name__: part for part in (cost, scale, flat, words)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--weir", default="build/release/weir")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for cost")
    parser.add_argument("--seconds", type=int, default=15, help="for flat: each stretch")
    parser.add_argument("--text", type=Path, help="for words: a book")
    options = parser.parse_args()
    if options.part == "words" and not options.text:
        parser.error("words needs --text")
    parts[options.part](options)


if __name__ == "__main__":
    main()
