"""Starts one Weir or a local cluster, and talks to it with little enough work to leave the cores to it."""
import contextlib
import json
import os
import socket
import subprocess
import tempfile
import threading
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import brokers
from many_rules import connect, packet, text


@dataclass
class Node:
    name: str
    port: int
    url: str
    token: str
    pids: list[int]  # Weir's first.

    def api(self, path: str, body: str = "") -> Any:
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", body.encode() or None,
                                         {"Authorization": f"Bearer {self.token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return json.loads(reply.readline())

    def publish(self, topic: str, payloads: Sequence[str], qos: int, window: int = 10_000) -> None:
        """Returns once every one is acknowledged, or at QoS 0 read."""
        with connect(self.port) as client, client.makefile("rb") as acks:
            half, head, owed = window // 2, text(topic), 0
            for start in range(0, len(payloads), half):
                part = payloads[start:start + half]
                client.sendall(b"".join(
                    packet(0x30 | qos << 1, head + ((start + i) % 60_000 + 1).to_bytes(2, "big")[:2 * qos]
                           + payload.encode()) for i, payload in enumerate(part)))
                acks.read(4 * owed)
                owed = len(part) * qos
            acks.read(4 * owed)
            client.sendall(b"\xc0\0")
            acks.read(2)


class Subscriber:
    """Gathers the rows that are published on a filter."""

    def __init__(self, node: Node, topics: str) -> None:
        self.client: socket.socket = connect(node.port, topics)
        self.payloads: list[bytes] = []
        self.changed = threading.Condition()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        with contextlib.suppress(OSError, IndexError), self.client.makefile("rb") as stream:
            while stream.read(1):
                size, shift = 0, 0
                while (byte := stream.read(1)[0]) > 127:
                    size, shift = size | (byte & 127) << shift, shift + 7
                body = stream.read(size | byte << shift)
                with self.changed:
                    self.payloads.append(body[2 + int.from_bytes(body[:2], "big"):])
                    self.changed.notify_all()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        with self.changed:
            if not self.changed.wait_for(condition, 120):
                raise SystemExit(f"only {len(self.payloads)} rows came")

    def wait(self, count: int) -> None:
        self.wait_until(lambda: len(self.payloads) >= count)

    def rows(self, count: int) -> list[Any]:
        self.wait(count)
        return [json.loads(payload) for payload in self.payloads]


def cpu_seconds(nodes: Sequence[Node]) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()
             for node in nodes for pid in node.pids]
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def resident_mib(pids: Sequence[int]) -> float:
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGESIZE") / 2 ** 20


@contextlib.contextmanager
def one_node(program: str) -> Iterator[Node]:
    data: list[Path] = []

    def launch(folder: Path, port: int) -> list[str]:
        data.append(folder / "d")
        return brokers.weir(program)(folder, port)

    with brokers.running(launch) as server:
        url, token = ((data[0] / name).read_text().strip() for name in ("api-url", "token"))
        yield Node("alone", server.port, url, token, [server.pid])


@contextlib.contextmanager
def cluster(program: str, config: str = "") -> Iterator[tuple[list[Node], Path]]:
    """Gives three nodes and their folder."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "more.toml").write_text(config)
        command = [program, "cluster", "up", "3", "--dir", f"{folder}/c", "--json",
                   "-c", f"{folder}/more.toml"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as up:
            assert up.stdout
            try:
                lines = [json.loads(up.stdout.readline()) for _ in range(3)]
                yield [Node(line["node"], int(line["mqtt"].split(":")[1]), "http://" + line["http"],
                            line["token"], [line["pid"], line["nats_pid"]])
                       for line in lines], Path(folder, "c")
            finally:
                up.terminate()
