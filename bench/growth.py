#!/usr/bin/env python3
"""The server's CPU time, instructions and memory at a usual size, and at ten times that size and work."""
import argparse
import contextlib
import json
import os
import random
import re
import resource
import signal
import socket
import statistics
import tempfile
import time
from dataclasses import dataclass
from typing import Callable, Iterable

from many_rules import Server, connect, packet, publish, serving, text

ROUNDS = 20
# Does the work at a size, checks the answers, and leaves what should stay open in the stack.
Work = Callable[[Server, int, contextlib.ExitStack], None]


def expect(client: socket.socket, packets: Iterable[bytes], in_order: bool = True) -> None:
    """Reads exactly these packets, each of under 128 bytes."""
    wanted = list(packets)
    size, received = sum(map(len, wanted)), bytearray()
    client.settimeout(120)
    while len(received) < size and (more := client.recv(min(size - len(received), 1 << 20))):
        received += more
    found, at = [], 0
    while at < len(received):
        found.append(bytes(received[at:at + 2 + received[at + 1]]))
        at += len(found[-1])
    if found != wanted if in_order else sorted(found) != sorted(wanted):
        raise SystemExit(f"wrong answers: {found[:2]}..., where {wanted[:2]}... were due")


def subscribe(filters: Iterable[str]) -> bytes:
    return packet(0x82, b"\0\1" + b"".join(text(each) + b"\0" for each in filters))


def relay(sender: socket.socket, reader: socket.socket, pairs: list[tuple[bytes, bytes]],
          in_order: bool = True) -> None:
    """Sends the first of each pair and expects the second, in bursts of one size whatever the total."""
    for first in range(0, len(pairs), 1000):
        burst = pairs[first:first + 1000]
        sender.sendall(b"".join(sent for sent, _ in burst))
        expect(reader, (due for _, due in burst), in_order)


def shuffled(count: int) -> list[int]:
    return random.Random(1).sample(range(count), count)


def clients(server: Server, count: int, held: contextlib.ExitStack) -> None:
    """Each connects, subscribes to a topic of its own, and gets a message in each round."""
    crowd = [held.enter_context(connect(server.running.port, f"to/{i}")) for i in range(count)]
    for turn in range(ROUNDS):
        for first in range(0, count, 100):
            burst = {i: publish(f"to/{i}", str(turn)) for i in range(first, min(count, first + 100))}
            server.client.sendall(b"".join(burst.values()))
            for i, message in burst.items():
                expect(crowd[i], [message])


def topics(server: Server, count: int, held: contextlib.ExitStack) -> None:
    """Each has a subscription of its own, and a message in each round."""
    names = [f"plant/{i % 100}/{i}" for i in range(count)]
    pairs = []
    for first in range(0, count, 10_000):
        reader = held.enter_context(connect(server.running.port))
        own = names[first:first + 10_000]
        for start in range(0, len(own), 100):
            reader.sendall(subscribe(own[start:start + 100]))
            expect(reader, [packet(0x90, b"\0\1" + bytes(len(own[start:start + 100])))])
        pairs.append((reader, [(publish(own[i], "21.5"),) * 2 for i in shuffled(len(own))]))
    for _ in range(ROUNDS):
        for reader, messages in pairs:
            relay(server.client, reader, messages)


def retained(server: Server, count: int, held: contextlib.ExitStack) -> None:
    """Each is stored at QoS 1, and then fetched by its name and by a wildcard."""
    names = [f"state/{i // 1000}/{i}" for i in shuffled(count)]
    relay(server.client, server.client, [
        (packet(0x33, text(name) + number + name.encode()), packet(0x40, number))
        for i, name in enumerate(names) for number in [(i % 1000 + 1).to_bytes(2, "big")]])
    kept = {name: packet(0x31, text(name) + name.encode()) for name in names}
    for first in range(0, count, 1000):
        with connect(server.running.port) as reader:
            for start in range(first, first + 1000, 100):
                asked = names[start:start + 100]
                reader.sendall(subscribe(asked))
                expect(reader, [packet(0x90, b"\0\1" + bytes(100)), *(kept[name] for name in asked)], False)
    with connect(server.running.port, "state/#") as reader:
        expect(reader, kept.values(), False)


def rules(server: Server, count: int, held: contextlib.ExitStack) -> None:
    """Each is created through the API, by itself, and then answers ten messages in each round."""
    for i in range(count):
        server.sql(f"CREATE RULE r{i} AS SELECT v + {i} AS v FROM topic('in/{i}') WHERE v > 0"
                   f" INTO topic('out/{i}')")
    reader = held.enter_context(connect(server.running.port, "out/#"))
    messages = [(publish(f"in/{i}", '{"v":1}'), publish(f"out/{i}", f'{{"v":{i + 1}}}'))
                for i in shuffled(count)]
    relay(server.client, reader, messages * 10 * ROUNDS, False)


def keys(server: Server, count: int, held: contextlib.ExitStack) -> None:
    """One rule keeps a running total for each, and gives it after every message."""
    server.sql("CREATE RULE r AS SELECT k, sum(v) AS total FROM topic('in') GROUP BY k INTO topic('out')")
    reader, order = held.enter_context(connect(server.running.port, "out")), shuffled(count)
    for turn in range(1, 6):
        relay(server.client, reader, [
            (publish("in", f'{{"k":{k},"v":2}}'), publish("out", f'{{"k":{k},"total":{2 * turn}}}'))
            for k in order])
    operators = json.loads(server.get("/api/v1/rules/r"))["operators"]
    if (kept := max(each["held"] for each in operators)) != count:
        raise SystemExit(f"{kept} keys are held, not {count}")


SUBJECTS: dict[str, tuple[Work, int]] = {
    "clients": (clients, 1000), "topics": (topics, 10_000), "retained": (retained, 20_000),
    "rules": (rules, 500), "keys": (keys, 50_000)}


@dataclass
class Cost:
    seconds: float
    mebibytes: float


def cpu_seconds(pid: int) -> float:
    """Of all its threads, ended ones too. This is the clock that clock_getcpuclockid(3) names."""
    return time.clock_gettime(~pid << 3 | 2)


def measure(weir: str, work: Work, size: int) -> Cost:
    """What the work adds to an idle server."""
    with serving(weir, []) as server, contextlib.ExitStack() as held:
        seconds, memory = cpu_seconds(server.running.pid), server.memory_kb()
        work(server, size, held)
        cost = Cost(cpu_seconds(server.running.pid) - seconds, (server.memory_kb() - memory) / 1024)
    return cost


def instructions(weir: str, work: Work, size: int) -> int:
    """In user space, from start to stop. Unlike time, they do not depend on what fits in the caches."""
    with tempfile.NamedTemporaryFile("r") as log:
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null",
                    f"--log-file={log.name}"]
        with serving(weir, [], valgrind) as server, contextlib.ExitStack() as held:
            work(server, size, held)
            os.kill(server.running.pid, signal.SIGTERM)
            os.waitid(os.P_PID, server.running.pid, os.WEXITED | os.WNOWAIT)
        return int(re.findall(r"I +refs: +([\d,]+)", log.read())[0].replace(",", ""))


def ratio(few: float, many: float, digits: int) -> str:
    return f"{few:,.{digits}f}; {many:,.{digits}f} | {many / few:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", default="build/release/weir")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=SUBJECTS)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    idle = instructions(options.weir, lambda *_: None, 0)
    print("| | Sizes | CPU seconds | Ratio | Instructions, millions | Ratio | Memory, MiB | Ratio |")
    print("|---" * 8 + "|")
    for name in [options.only] if options.only else SUBJECTS:
        work, usual = SUBJECTS[name]
        runs = [[measure(options.weir, work, usual * times) for times in (1, 10)]
                for _ in range(options.runs)]
        few, many = (Cost(statistics.median(cost.seconds for cost in costs),
                          statistics.median(cost.mebibytes for cost in costs)) for costs in zip(*runs))
        counts = [(instructions(options.weir, work, usual * times) - idle) / 1e6 for times in (1, 10)]
        print(f"| {name.capitalize()} | {usual:,}; {10 * usual:,} |", ratio(few.seconds, many.seconds, 2),
              ratio(counts[0], counts[1], 0), ratio(few.mebibytes, many.mebibytes, 1), flush=True)


if __name__ == "__main__":
    main()
