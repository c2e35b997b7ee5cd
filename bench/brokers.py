"""Starts Weir or another MQTT broker on loopback, with a fresh data folder."""
import contextlib
import getpass
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

# Given a folder for its files and a port, gives the command that starts the broker.
Launcher = Callable[[Path, int], list[str]]


@dataclass
class Running:
    pid: int
    port: int


def configured(command: list[str], folder: Path, text: str) -> list[str]:
    (folder / "config").write_text(text)
    return [*command, "-c", str(folder / "config")]


def weir(program: str, config: str = "") -> Launcher:
    return lambda folder, port: configured(
        [program, "serve", "--mqtt", f"127.0.0.1:{port}", "--http", "127.0.0.1:0", "--data", f"{folder}/d"],
        folder, config)


def flashmq(program: str, threads: int) -> Launcher:
    """With its queue limits raised, so that it loses nothing, and Nagle's algorithm off as in Weir."""
    return lambda folder, port: configured([program], folder, f"""
        thread_count {threads}
        allow_anonymous true
        max_qos_msg_pending_per_client 65535
        max_qos_bytes_pending_per_client 1000000000
        client_max_write_buffer_size 1000000000
        listen {{
            protocol mqtt
            inet_protocol ip4
            inet4_bind_address 127.0.0.1
            port {port}
            tcp_nodelay true
        }}""")


def mosquitto(program: str, save_every_change: bool = False, in_flight: int = 20) -> Launcher:
    def launch(folder: Path, port: int) -> list[str]:
        lines = [f"listener {port} 127.0.0.1", "allow_anonymous true", f"user {getpass.getuser()}",
                 "max_queued_messages 0", "set_tcp_nodelay true", f"max_inflight_messages {in_flight}"]
        if save_every_change:
            lines += ["persistence true", f"persistence_location {folder}/", "autosave_on_changes true",
                      "autosave_interval 1"]
        return configured([program], folder, "\n".join(lines) + "\n")
    return launch


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(launch: Launcher) -> Iterator[Running]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
        process = subprocess.Popen(launch(Path(folder), port), stdout=log, stderr=log)
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise SystemExit(f"the broker did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.02)
            time.sleep(0.1)
            yield Running(process.pid, port)
        finally:
            process.kill()
            process.wait()
