"""Sensor readings for the SQL benchmarks, and what a command costs to run on them."""

import os
import random
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

KEYS = 1000
FIRST_MS = 1_741_680_000_000
LINES = {
    "jsonl": '{"ts":%d,"device":"dev-%d","temp":%.2f,"humidity":%d,"status":"%s"}\n',
    "csv": "%d,dev-%d,%.2f,%d,%s\n",
}


def write_readings(folder: Path, kind: str, events: int) -> Path:
    """One reading a millisecond, each from a random device. A file left by an earlier run is reused."""
    path = folder / f"readings-{events}.{kind}"
    if path.exists():
        return path
    draw = random.Random(1).random
    line = LINES[kind]
    unfinished = path.with_suffix(".part")
    with unfinished.open("w") as out:
        if kind == "csv":
            out.write("ts,device,temp,humidity,status\n")
        out.writelines(
            line % (ts, draw() * KEYS, draw() * 100, draw() * 100, "ok" if draw() < 0.95 else "fault")
            for ts in range(FIRST_MS, FIRST_MS + events)
        )
    return unfinished.rename(path)


def source(path: Path) -> str:
    return f"file('{path}', time => ts, lateness => '0s')"


def weir_run(weir: Path, sql: str, threads: int = 1) -> list[str]:
    return [str(weir), "run", sql, "--format", "jsonl", "--strict", "--threads", str(threads)]


@dataclass(frozen=True)
class Cost:
    cpu_s: float  # User and system, of every thread, start-up included.
    wall_s: float


def measure(command: list[str], output: Path = Path(os.devnull)) -> Cost:
    with output.open("wb") as out:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(usage.ru_utime + usage.ru_stime, wall_s)


def measure_in_turn(commands: list[list[str]], rounds: int) -> list[Cost]:
    """Each command's best cost. They take turns, so that a busy moment does not fall on one alone."""
    runs = [[measure(command) for command in commands] for _ in range(rounds)]
    return [Cost(min(c.cpu_s for c in costs), min(c.wall_s for c in costs)) for costs in zip(*runs)]


def peak_private_mib(command: list[str]) -> float:
    """The most anonymous memory seen resident, sampled each millisecond."""
    peak_kib = 0
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for line in status.read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak_kib = max(peak_kib, int(line.split()[1]))
            time.sleep(0.001)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak_kib / 1024
