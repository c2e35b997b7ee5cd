#!/usr/bin/env python3
"""What many rules and many keys cost a running server, each against the same server with few."""
import argparse
import contextlib
import json
import multiprocessing
import random
import re
import socket
import statistics
import time
import urllib.request
from pathlib import Path
from typing import Iterable, Iterator

import brokers

RULES = 10_000
MESSAGES = 1_000_000


def packet(first: int, body: bytes) -> bytes:
    length, size = bytearray(), len(body)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([first, *length, size]) + body


def text(value: str) -> bytes:
    return len(value).to_bytes(2, "big") + value.encode()


def publish(topic: str, payload: str) -> bytes:
    return packet(0x30, text(topic) + payload.encode())


def connect(port: int, subscription: str = "") -> socket.socket:
    client = socket.create_connection(("127.0.0.1", port))
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.sendall(packet(0x10, text("MQTT") + b"\4\2\0\0" + text("")))
    client.recv(4)
    if subscription:
        client.sendall(packet(0x82, b"\0\1" + text(subscription) + b"\0"))
        client.recv(5)
    return client


class Server:
    """Every server has the rule `echo`. Its answer shows that all that was sent before has been handled."""
    ECHO = "CREATE RULE echo AS SELECT value FROM topic('ping') INTO topic('pong');"

    def __init__(self, running: brokers.Running, data: Path) -> None:
        self.running, self.data = running, data
        self.client = connect(running.port, "pong")

    def get(self, path: str) -> str:
        return self.request(path, None)

    def sql(self, statements: str) -> str:
        return self.request("/api/v1/sql", statements.encode())

    def request(self, path: str, body: bytes | None) -> str:
        request = urllib.request.Request((self.data / "api-url").read_text().strip() + path, body, {
            "Authorization": "Bearer " + (self.data / "token").read_text().strip()})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return str(reply.read().decode())

    def checkpoints(self) -> int:
        return int(re.findall(r"^weir_rule_checkpoints_total (\d+)", self.get("/metrics"), re.M)[0])

    def rows_out(self) -> int:
        rules = json.loads(self.get("/api/v1/rules"))
        return sum(rule["rows_out"] for rule in rules if rule["name"] != "echo")

    def memory_kb(self) -> int:
        return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{self.running.pid}/status").read_text())[0])

    def send(self, packets: bytes = b"") -> float:
        """Returns the seconds until they have been handled."""
        start = time.perf_counter()
        self.client.sendall(packets)
        self.client.sendall(publish("ping", "1"))
        self.client.recv(100)
        return time.perf_counter() - start


@contextlib.contextmanager
def serving(weir: str, rules: Iterable[str], under: Iterable[str] = ()) -> Iterator[Server]:
    folders: list[Path] = []

    def launch(folder: Path, port: int) -> list[str]:
        folders.append(folder)
        (folder / "rules.sql").write_text(Server.ECHO + "".join(rules))
        return [*under, *brokers.weir(weir)(folder, port), str(folder / "rules.sql")]
    with brokers.running(launch) as running:
        server = Server(running, folders[0] / "d")
        server.send()
        yield server


def compare(weir: str, runs: int, title: str, sides: dict[str, tuple[list[str], bytes]], rows: int) -> None:
    """The first side has few rules and the second many. Both must give `rows` rows."""
    rates: dict[str, list[float]] = {name: [] for name in sides}
    memory = {}
    for _ in range(runs):
        for name, (rules, packets) in sides.items():
            with serving(weir, rules) as server:
                server.send(packets[:len(packets) // MESSAGES * RULES * 2])
                memory[name], before = server.memory_kb(), server.rows_out()
                rates[name].append(MESSAGES / server.send(packets))
                if (given := server.rows_out() - before) != rows:
                    raise SystemExit(f"{title}, {name}: {given} rows, not {rows}")
    few, many = sides
    print(title)
    for name in sides:
        print(f"  {name:28}{statistics.median(rates[name]):12,.0f} messages/s")
    print(f"  ratio {statistics.median(rates[many]) / statistics.median(rates[few]):.2f},"
          f" {(memory[many] - memory[few]) * 1.024 / RULES:.1f} KB a rule", flush=True)


def separate_topics(weir: str, runs: int) -> None:
    """Messages go round the topics, so no rule gets two in a batch. All have one length."""
    temps = random.Random(1).choices(range(100, 200), k=MESSAGES)

    def traffic(topics: int) -> bytes:
        return b"".join(publish(f"in/{i % topics:05}", f'{{"temp":{temp},"state":"on"}}')
                        for i, temp in enumerate(temps))
    packets = {count: traffic(count) for count in (1, RULES)}
    for title, query, rows in [
            ("Filters", "SELECT temp FROM topic('in/{:05}') WHERE temp > 198", temps.count(199)),
            ("Windows", "SELECT avg(temp) AS mean FROM topic('in/{:05}') GROUP BY tumble('365d')", 0)]:
        compare(weir, runs, f"{title} on separate topics", {f"{count} rules": (
            [f"CREATE RULE r{i} AS {query.format(i)} INTO topic('out/{i}');" for i in range(count)],
            packets[count]) for count in packets}, rows)


def one_topic(weir: str, runs: int) -> None:
    chance = random.Random(2)
    events = [(10_000 + chance.randrange(10), chance.randrange(100, 200)) for _ in range(MESSAGES)]
    packets = b"".join(publish("in", f'{{"id":{device},"temp":{temp}}}') for device, temp in events)
    compare(weir, runs, "Conditions on one topic, of which ten ever hold", {f"{count} rules": (
        [f"CREATE RULE r{i} AS SELECT temp FROM topic('in') WHERE id = {10_000 + i} AND temp > 189"
         f" INTO topic('out/{i}');" for i in range(count)], packets) for count in (10, RULES)},
        sum(temp > 189 for _, temp in events))


def update_keys(port: int) -> None:
    """Touches keys at random, 20,000 a second, with enough bytes to bring on checkpoints."""
    client, chance = connect(port), random.Random(3)
    while True:
        client.sendall(b"".join(publish("in", f'{{"k":{chance.randrange(MESSAGES)},"v":1,"x":"{"x" * 700}"}}')
                                for _ in range(100)))
        time.sleep(0.005)


def checkpoint_pause(weir: str) -> None:
    rule = "CREATE RULE r AS SELECT k, avg(v) FROM topic('in') GROUP BY k, tumble('365d') INTO topic('o');"
    with serving(weir, [rule]) as server:
        server.send(b"".join(publish("in", f'{{"k":{k},"v":1}}') for k in range(MESSAGES)))
        time.sleep(1)
        updates = multiprocessing.Process(target=update_keys, args=(server.running.port,), daemon=True)
        updates.start()
        first, delays = server.checkpoints(), []
        while server.checkpoints() < first + 3:
            for _ in range(200):
                delays.append(server.send() * 1000)
                time.sleep(0.001)
        updates.kill()
        held = json.loads(server.get("/api/v1/rules/r"))["operators"][-1]["held"]
    delays.sort()
    print(f"Through a rule while {held:,} keys are checkpointed three times\n  median"
          f" {statistics.median(delays):.2f} ms, p99 {delays[len(delays) * 99 // 100]:.2f} ms,"
          f" longest {delays[-1]:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", default="build/release/weir")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["topics", "conditions", "checkpoint"])
    options = parser.parse_args()
    if options.only in (None, "topics"):
        separate_topics(options.weir, options.runs)
    if options.only in (None, "conditions"):
        one_topic(options.weir, options.runs)
    if options.only in (None, "checkpoint"):
        checkpoint_pause(options.weir)


if __name__ == "__main__":
    main()
