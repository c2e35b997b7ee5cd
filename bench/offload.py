#!/usr/bin/env -S python3 -u
"""The eBPF data path against the same plan in user space, over a veth between two network namespaces.

`weir probe` is both the devices and the splitter's instances. It needs root.
"""
import argparse
import contextlib
import json
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, Iterator

SERVER, PROBE = "10.77.0.1", "10.77.0.2"
ADDRESS = f"{SERVER}:9000"
NOBODY = "10.77.0.3"  # Its frames cross the veth, and are dropped unread.
INSTANCES = [f"{PROBE}:{7000 + i}" for i in range(16)]
FIELDS = "stream u16, level u16, ts u64"
# An event is cut to its layout, which must therefore cover the probe's tag.
SOURCE = f"udp('{ADDRESS}', format => 'binary', layout => '{FIELDS}, skip 16'%s)"
PUBLISHED = [(100, 100, 6), (10, 10, 4), (5, 1, 6), (3, 1, 4)]
BACKENDS = ["user", "ebpf"]
Check = Callable[[dict[str, Any], int], bool]  # Of the probe's report and the rule's new rows.


def splitter(size: int, shift: int, instances: int, by_time: bool = False) -> str:
    source = SOURCE % (", time => ts, time_unit => 'us'" if by_time else "")
    window = f"hop('{size}ms', every => '{shift}ms')" if by_time else f"hop(rows => {size}, every => {shift})"
    return (f"SELECT sum(level) FROM {source} WHERE stream = 1 GROUP BY {window} INTO topic('out') "
            f"WITH (instances => {instances})")


# Each gives a row for one datagram in 100, since `level` counts from 0 to 99.
STAGES = {
    "Filter that drops 99%": f"SELECT level FROM {SOURCE % ''} WHERE level = 7 INTO topic('out')",
    "Detector: 100 rows": f"SELECT avg(level), max(level) FROM {SOURCE % ''} GROUP BY tumble(rows => 100) "
                          "INTO topic('out')",
    "Detector: A B C": f"SELECT * FROM {SOURCE % ''} MATCH_RECOGNIZE (MEASURES C.ts AS ts PATTERN (A B C) "
                       "DEFINE A AS level = 7, B AS level = 8, C AS level = 9) INTO topic('out')"}


def cpu_seconds(pid: int) -> float:
    """Includes the softirqs that ran on its threads, which is where a veth does its work."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def softirq_threads() -> list[int]:
    return [int(pid) for pid in subprocess.check_output(["pgrep", "^ksoftirqd"]).split()]


@contextlib.contextmanager
def namespaces() -> Iterator[tuple[str, str]]:
    near, far = (f"weir-bench-{os.getpid()}-{role}" for role in ("server", "probe"))
    commands = [f"netns add {near}", f"netns add {far}",
                f"-n {near} link add wire type veth peer wire netns {far}"]
    for name, address in [(near, SERVER), (far, PROBE)]:
        commands += [f"-n {name} address add {address}/24 dev wire", f"-n {name} link set wire up",
                     f"-n {name} link set lo up"]
    commands.append(f"-n {far} neighbour add {NOBODY} lladdr 02:00:00:00:00:03 dev wire")
    try:
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield near, far
    finally:
        for name in (near, far):
            subprocess.run(["ip", "netns", "delete", name], check=False)


@dataclass
class Cost:
    cpu_us: float  # For each event: the probe's, the server's and the kernel threads'.
    server_us: float
    report: dict[str, Any]


@dataclass
class Load:
    rate: float  # Events a second.
    count: int
    burst: int = 1


class Rig:
    def __init__(self, weir: str, folder: Path, near: str, far: str) -> None:
        self.namespaces = near, far
        self.near, self.far = (["ip", "netns", "exec", name, weir] for name in (near, far))
        self.data = ["--data", str(folder / "data")]
        self.threads = softirq_threads()
        (folder / "weir.toml").write_text(f'[allow]\nhosts = ["{ADDRESS}"]\n'
                                          f"[offload]\ninstances = {json.dumps(INSTANCES)}\n")
        with open(folder / "log", "w") as log:
            self.server = subprocess.Popen([*self.near, "serve", "-c", folder / "weir.toml", *self.data],
                                           stderr=log)
        while "ready" not in (folder / "log").read_text():
            if self.server.poll() is not None:
                sys.exit((folder / "log").read_text())
            time.sleep(0.05)

    def ask(self, *words: str) -> str:
        done = subprocess.run([*self.near, *words, *self.data], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return done.stdout

    def status(self) -> Any:
        return json.loads(self.ask("offload", "status", "--json"))

    def rows(self) -> int:
        return int(json.loads(self.ask("status", "r", "--json"))["rows_out"])

    def use(self, backend: str, instances: int = 0) -> None:
        self.ask("offload", "attach" if backend == "ebpf" else "detach", "wire")
        for _ in range(100):
            status = self.status()
            direct = all(each["from_kernel"] for each in status["instances"][:instances])
            if status["sources"][0]["backend"] == backend and (backend == "user" or direct):
                return
            time.sleep(0.05)
        sys.exit(f"the rule does not run in {backend}: {status}")

    def define(self, rule: str) -> None:
        self.ask("sql", f"CREATE OR REPLACE RULE r AS {rule}")

    def give_the_data_path(self, cpu: int) -> None:
        """Moves the server there, and the kernel's receiving too, as a card's interrupt would."""
        for thread in Path(f"/proc/{self.server.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {cpu})
        steer = f"echo {1 << cpu:x} >/sys/class/net/wire/queues/rx-0/rps_cpus"
        subprocess.run(["ip", "netns", "exec", self.namespaces[0], "sh", "-c", steer], check=True)

    def packets(self) -> tuple[int, float]:
        """How many the probe's end of the veth has received, and when."""
        shown = subprocess.check_output(["ip", "-n", self.namespaces[1], "-j", "-s", "link", "show", "wire"])
        return json.loads(shown)[0]["stats64"]["rx"]["packets"], time.monotonic()

    def start_probe(self, load: Load, instances: int, to: str) -> subprocess.Popen[bytes]:
        listeners = [word for address in INSTANCES[:instances] for word in ("--listen", address)]
        return subprocess.Popen(
            [*self.far, "probe", to, *listeners, "--rate", str(load.rate), "--count", str(load.count),
             "--burst", str(load.burst), "--layout", FIELDS, "--set", "stream=1", "--set", "level=0..99",
             "--set", "ts=now", "--size", "28", "--wait", "250ms", "--no-calibration"],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def cost(self, load: Load, instances: int = 0, to: str = ADDRESS) -> Cost:
        def others() -> tuple[float, float]:
            return cpu_seconds(self.server.pid), sum(map(cpu_seconds, self.threads)) + children()

        def children() -> float:
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            return usage.ru_utime + usage.ru_stime

        before = others()
        report = json.loads(self.start_probe(load, instances, to).communicate()[0])
        server, rest = ((after - earlier) * 1e6 / load.count for after, earlier in zip(others(), before))
        return Cost(server + rest, server, report)

    def take_turns(self, load: Load, runs: int, instances: int, check: Check) -> dict[str, list[Cost]]:
        """The load alone, and then through each back end. `check` sees each result."""
        costs: dict[str, list[Cost]] = {name: [] for name in ["load", *BACKENDS]}
        for _ in range(runs):
            costs["load"].append(self.cost(load, instances, f"{NOBODY}:9000"))
            for backend in BACKENDS:
                self.use(backend, instances)
                before = self.rows()
                costs[backend].append(self.cost(load, instances))
                if not check(costs[backend][-1].report, self.rows() - before):
                    sys.exit(f"{backend} gave a wrong answer: {costs[backend][-1].report}")
        return costs


def compare(user: float, ebpf: float) -> str:
    return f"{user:.1f} / {ebpf:.1f} = **{user / ebpf:.1f}**" if ebpf >= 0.05 else f"{user:.1f} / {ebpf:.1f}"


def cpu_cells(costs: dict[str, list[Cost]]) -> str:
    load, user, ebpf = (statistics.median(cost.cpu_us for cost in each) for each in costs.values())
    return f"{compare(user, ebpf)} | {compare(user - load, ebpf - load)}"


def published_streams(rig: Rig, load: Load, runs: int) -> None:
    print("| n, δ, N | CPU, all in | CPU, less the load's | Median latency |\n|---|---|---|---|")
    for unit in ("", " ms"):
        for size, shift, instances in PUBLISHED:
            def has_every_copy(report: dict[str, Any], _: int) -> bool:
                return (report["copies"], report["duplicates"]) == (report["sent"] * size // shift, 0)

            rig.define(splitter(size, shift, instances, by_time=bool(unit)))
            rig.cost(replace(load, count=200), instances)  # Events of the first windows have fewer copies.
            costs = rig.take_turns(load, runs, instances, has_every_copy)
            latency = (statistics.median(cost.report["latency_us"]["median"] for cost in costs[backend])
                       for backend in BACKENDS)
            print(f"| {size}{unit}, {shift}{unit}, {instances} | {cpu_cells(costs)} | {compare(*latency)} |")


def flood(rig: Rig, overlap: int) -> str:
    """Thousands of events a second whose copies came back, while the probe sends as fast as it can."""
    probe = rig.start_probe(Load(1e8, 3_000_000), 0, ADDRESS)
    time.sleep(0.2)
    before = rig.packets()
    time.sleep(1)
    copies, seconds = (after - earlier for after, earlier in zip(rig.packets(), before))
    probe.send_signal(signal.SIGINT)
    probe.communicate()
    return f"{copies / overlap / seconds / 1000:.0f}"


def throughput(rig: Rig) -> None:
    first, second, *_ = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {first})
    print("| N | Overlap | User space | eBPF |\n|---|---|---|---|")
    for instances, overlap in [(1, 1), (4, 1), (16, 1), (16, 2), (16, 4), (16, 8), (16, 16)]:
        rig.define(splitter(overlap, 1, instances))
        rig.give_the_data_path(second)
        rates = []
        for backend in BACKENDS:
            rig.use(backend, instances)
            rates.append(flood(rig, overlap))
        print(f"| {instances} | {overlap} | {' | '.join(rates)} |")


def stages(rig: Rig, load: Load, runs: int) -> None:
    print("| Stage | CPU, all in | CPU, less the load's | The server's process |\n|---|---|---|---|")
    for name, rule in STAGES.items():
        rig.define(rule)
        costs = rig.take_turns(load, runs, 0, lambda report, rows: rows * 100 == int(report["sent"]))
        own = (statistics.median(cost.server_us for cost in costs[backend]) for backend in BACKENDS)
        print(f"| {name} | {cpu_cells(costs)} | {compare(*own)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", default="build/release/weir")
    parser.add_argument("--only", choices=["splitter", "throughput", "stages"])
    parser.add_argument("--rate", type=int, default=20_000, help="events a second, for CPU and latency")
    parser.add_argument("--burst", type=int, default=1,
                        help="events sent together; the probe then sleeps less, and events queue more")
    parser.add_argument("--seconds", type=float, default=0.5, help="of each run")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    hundreds = max(1, round(arguments.rate * arguments.seconds / 100))  # STAGES give a row for each.
    load = Load(arguments.rate, hundreds * 100, arguments.burst)
    if os.geteuid() != 0:
        sys.exit("network namespaces and eBPF need root")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with tempfile.TemporaryDirectory() as folder, namespaces() as (near, far):
        rig = Rig(arguments.weir, Path(folder), near, far)
        try:
            if arguments.only in (None, "splitter"):
                published_streams(rig, load, arguments.runs)
            if arguments.only in (None, "stages"):
                stages(rig, load, arguments.runs)
            if arguments.only in (None, "throughput"):  # Last, since it pins the processes.
                throughput(rig)
        finally:
            rig.server.terminate()
            rig.server.wait()


if __name__ == "__main__":
    main()
