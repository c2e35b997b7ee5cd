"""SQL to `weir offload p4` to p4c to BMv2, in front of a running server and its instances."""
import collections
import contextlib
import json
import os
import random
import shutil
import struct
import subprocess
import time

import pytest

from harness import PATIENCE, WEIR, Client, Server, wait_for
from network import Network, Peer, ip

SHAPE = "layout => 'stream u8, k u16, v i16le, ts u64'"
SOURCE = f"udp('10.8.0.1:9000', {SHAPE})"
TIMED = f"udp('10.8.0.1:9000', {SHAPE}, time => ts, time_unit => 'ms', lateness => '0s', idle => 'wait')"
SPLIT = " WITH (instances => 5)"
RULES = {
    "filter": (f"SELECT k, v FROM {SOURCE} WHERE stream = 1 AND v > 90", ""),
    "sums": (f"SELECT k, sum(v), min(v) FROM {SOURCE} WHERE stream = 2 "
             "GROUP BY k, hop(rows => 5, every => 2)", ""),
    "pattern": (f"SELECT * FROM (SELECT * FROM {SOURCE} WHERE stream = 3) MATCH_RECOGNIZE (PARTITION BY k "
                "MEASURES A.v AS a, B.v AS b PATTERN (A B) DEFINE A AS v < 0, B AS v > 0)", ""),
    "by_count": (f"SELECT k, median(v) FROM {SOURCE} WHERE stream = 4 "
                 "GROUP BY k, hop(rows => 4, every => 1)", SPLIT),
    "by_time": (f"SELECT k, window_start, sum(v) FROM {TIMED} WHERE stream = 5 "
                "GROUP BY k, hop('300ms', every => '100ms')", SPLIT),
    "added": (f"SELECT k, max(v) FROM {SOURCE} WHERE stream = 6 GROUP BY k, tumble(rows => 3)", "")}


def script(names):
    return "".join(f"CREATE RULE {name} AS {RULES[name][0]} INTO topic('out/{name}'){RULES[name][1]};\n"
                   for name in names)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=10 * PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


class Switch:
    """BMv2 in a namespace of its own, with the device on port 0, the test on 1 and an instance on 2."""

    def __init__(self, network, folder):
        self.network, self.folder, self.peer = network, folder, Peer("unused", 3)
        namespace = f"/proc/{os.getpid()}/fd/{self.peer.namespace}"
        for port, (peer, address) in enumerate([(network.device, 9), (None, 1), (network.hosts[0], 2)]):
            with peer.inside() if peer else contextlib.nullcontext():
                ip(f"link add wire type veth peer name port{port} netns {namespace}",
                   f"address add 10.8.0.{address}/24 dev wire", "link set wire up")
                run("ethtool", "-K", "wire", "tx", "off")  # Or checksums would be left unfinished.
            with self.peer.inside():
                ip(f"link set port{port} up")

    def generate(self, rules, *args):
        return run(WEIR, "offload", "p4", rules, "-c", "weir.toml", "-o", ".", *args, cwd=self.folder).stderr

    def start(self):
        self.network.start(self.peer, "simple_switch", "weir.json", *[f"-i{i}@port{i}" for i in range(3)],
                           cwd=self.folder, stdout=subprocess.DEVNULL)
        with self.peer.inside():
            wait_for(lambda: subprocess.getstatusoutput("simple_switch_CLI </dev/null")[0] == 0)
        self.give((self.folder / "entries.txt").read_text())

    def give(self, commands):
        with self.peer.inside():
            output = run("simple_switch_CLI", input=commands).stdout
        assert not any(word in output for word in ("Error", "Invalid", "Unknown")), output


def rows_of(folder, network, config, switch=None):
    """Rules change half-way. Keys 1 and 1025 want the same cell."""
    first, second = ([name for name in RULES if name != absent] for absent in ("added", "pattern"))
    (folder / "rules.sql").write_text(script(first))
    server = Server(folder, "rules.sql", config=config).start()
    client, rng, rows = Client(server.port), random.Random(1), collections.defaultdict(list)
    try:
        client.subscribe("out/#")

        def status():
            return json.loads(server.http("/api/v1/offload"))

        def send(stream, k, v, ts):
            datagram = struct.pack("!BH", stream, k) + struct.pack("<h", v) + struct.pack("!Q", ts)
            network.sender.sendto(datagram, ("10.8.0.1", 9000))

        def take_until(name, found):
            while not found(rows[name]):
                message = client.receive()
                rows[message.topic[4:]].append(json.loads(message.payload))

        for half, names in enumerate([first, second]):
            if half:
                (folder / "rules.sql").write_text(script(names))
                assert server.reload()
            if half and switch:
                switch.generate(script(names), "--since", ".")
                switch.give((switch.folder / "changes.txt").read_text())
            wait_for(lambda: all(each["answers"] for each in status()["instances"]))
            for batch in range(30 * half, 30 * half + 30):
                for i in range(20 * batch, 20 * batch + 20):
                    send(rng.randint(1, 7), rng.choice([0, 1, 2, 1025]), rng.randint(-99, 99), 1000 + 10 * i)
                send(1, 7, 100 + batch, 1000 + 10 * i)
                take_until("filter", lambda seen: {"k": 7, "v": 100 + batch} in seen)
        for _ in range(4):
            send(4, 8, 0, 20_000)
        send(5, 8, 0, 20_000)
        send(7, 0, 0, 30_000)
        for name, count in [("by_count", 1), ("by_time", 3)]:
            take_until(name, lambda seen: sum(row["k"] == 8 for row in seen) == count)
        time.sleep(0.5)  # For other keys' rows from slower instances, and for any row too many.
        take_until("filter", lambda _: client.messages.empty())
        received = status()["sources"][0]["received"]
    finally:
        client.close()
        assert server.stop() == 0
    return {name: sorted(each, key=lambda row: row["k"]) for name, each in rows.items()}, received


@pytest.fixture
def network():
    for program in ("p4c-bm2-ss", "simple_switch", "simple_switch_CLI", "ethtool"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")
    if os.geteuid() != 0:
        pytest.skip("network namespaces take root")
    with Network() as made:
        yield made


def test_a_server_gives_the_same_rows_behind_a_switch(network, tmp_path):
    switch = Switch(network, tmp_path)
    os.sched_setaffinity(0, {min(network.cpus)})  # A veth keeps order only among the packets of each CPU.
    network.start(network.hosts[0], WEIR, "offload", "instance", "--listen", "10.8.0.2:7000",
                  "--server", "10.8.0.1", "--server", "10.8.0.254")
    alone = '[offload]\nswitch = "10.8.0.254"\n'
    (tmp_path / "weir.toml").write_text(alone)
    said = switch.generate(script(list(RULES)[:-1]))
    assert said.count("runs in the switch") == 5, said
    run("p4c-bm2-ss", "--Werror", "-o", "weir.json", "weir.p4", cwd=tmp_path)
    switch.start()

    results = []
    for number, config in enumerate(["", alone, alone + 'instances = ["10.8.0.2:7000"]']):
        # Each round starts with no rule in the switch, and the first stays so.
        (tmp_path / "weir.toml").write_text(config or alone)
        for rules in ["SELECT 1 FROM topic('a')"] + [script(list(RULES)[:-1])] * bool(config):
            switch.generate(rules, "--since", ".")
            switch.give((tmp_path / "changes.txt").read_text())
        (tmp_path / str(number)).mkdir()
        results.append(rows_of(tmp_path / str(number), network, config, switch if config else None))

    (expected, all_datagrams), *behind_the_switch = results
    assert set(expected) == set(RULES) and all(len(rows) > 10 for rows in expected.values())
    for rows, received in behind_the_switch:
        assert rows == expected
        assert received < all_datagrams / 3
