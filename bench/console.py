#!/usr/bin/env python3
"""What an open Topics page costs the server at 100,000 messages a second."""
import argparse
import json
import socket
import statistics
import threading
import time
import urllib.request
from pathlib import Path

import brokers

RATE, SECONDS, BURST = 100_000, 2, 1000
CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
SUBSCRIBE = b"\x82\x06\x00\x01\x00\x01#\x00"


def client(port: int, hello: bytes, answer_bytes: int) -> socket.socket:
    made = socket.create_connection(("127.0.0.1", port))
    made.sendall(hello)
    made.recv(answer_bytes, socket.MSG_WAITALL)
    return made


def cpu_seconds(pid: int) -> tuple[float, float]:
    """Of the threads that route, and of all."""
    threads = [((task / "comm").read_text(), int((task / "schedstat").read_text().split()[0]) / 1e9)
               for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(used for name, used in threads if "loop" in name), sum(used for _, used in threads)


def look(data: Path) -> bool:
    """As the page does. Returns whether the server is sampling."""
    url, token = ((data / name).read_text().strip() for name in ("api-url", "token"))
    request = urllib.request.Request(f"{url}/api/v1/topics?open=flood", None,
                                     {"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return bool(json.load(reply)["sampling"])


def measure(program: str, bursts: list[bytes], watched: bool) -> tuple[float, float]:
    """Microseconds of CPU for each message."""
    folders: list[Path] = []

    def launch(folder: Path, port: int) -> list[str]:
        folders.append(folder / "d")
        return brokers.weir(program)(folder, port)

    with (brokers.running(launch) as broker, client(broker.port, CONNECT + SUBSCRIBE, 9) as subscriber,
          client(broker.port, CONNECT, 4) as publisher):
        sent = b"".join(bursts)
        received: list[bytes] = []
        reader = threading.Thread(target=lambda: received.append(subscriber.makefile("rb").read(len(sent))),
                                  daemon=True)
        reader.start()
        before, start, sampling = cpu_seconds(broker.pid), time.monotonic(), False
        for number, burst in enumerate(bursts):
            if watched and number * BURST % RATE == 0:
                sampling = look(folders[0])
            time.sleep(max(0, start + number * BURST / RATE - time.monotonic()))
            publisher.sendall(burst)
        reader.join(10)
        if received != [sent] or sampling != watched:
            raise SystemExit("the subscriber missed messages, or the server did not say that it samples")
        routing, total = ((now - then) / (RATE * SECONDS) * 1e6
                          for now, then in zip(cpu_seconds(broker.pid), before))
        return routing, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", default="build/release/weir")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for topics in (100, 100_000):
        packets = [b"\x30\x4d\x00\x0bflood/%05d" % (n % topics) + b"x" * 64 for n in range(RATE * SECONDS)]
        bursts = [b"".join(packets[at:at + BURST]) for at in range(0, len(packets), BURST)]
        runs = [[measure(options.weir, bursts, watched) for watched in (False, True)]
                for _ in range(options.runs)]
        for label, figures in zip(("closed", "open"), zip(*runs)):
            routing, total = map(statistics.median, zip(*figures))
            print(f"{topics:7} topics, {label:6}: {routing:.2f} µs a message routing, {total:.2f} in all")


if __name__ == "__main__":
    main()
