"""A fat tree of 10 Open vSwitch bridges with 8 hosts, each running a Weir node, all in network namespaces.

              core1            core2
          (each linked to all four below)
       agg1    agg2         agg3    agg4
         |  X  |              |  X  |
      edge1    edge2       edge3    edge4
      h1 h2    h3 h4       h5 h6    h7 h8

One namespace holds the switches, the controller and NATS. Each host has `fab0` on the fabric, and `lan0` on
an ordinary network to NATS. Nothing is added to the machine's own network. It needs root.
"""

import ctypes
import json
import os
import re
import secrets
import subprocess
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, TypeVar

T = TypeVar("T")

SWITCHES = ["core1", "core2", *(f"agg{i}" for i in range(1, 5)), *(f"edge{i}" for i in range(1, 5))]
LINKS = [(f"core{c}", f"agg{a}") for c in (1, 2) for a in range(1, 5)]
LINKS += [(f"agg{pod + a}", f"edge{pod + e}") for pod in (0, 2) for a in (1, 2) for e in (1, 2)]
HOSTS = {f"h{i + 1}": f"edge{i // 2 + 1}" for i in range(8)}
HUB = "switches"
LAN = "192.0.2"
CLONE_NEWNET = 0x40000000
PATIENCE = 90


def wait_for(condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return value


def stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(PATIENCE)
    finally:
        process.kill()


class Testbed(ExitStack):
    """Keeps its files in `folder`. Its exit ends every process and removes every namespace."""

    def __init__(self, folder: Path, weir: str, fabric_table: str) -> None:
        super().__init__()
        self.folder, self.weir, self.fabric_table = folder, weir, fabric_table
        self.prefix = f"weir-{secrets.token_hex(3)}-"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.environment = {
            **os.environ,
            "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin",
            **{f"OVS_{kind}DIR": str(folder) for kind in ("RUN", "LOG", "DB", "SYSCONF")},
        }

    def run(self, where: str | None, *command: str, lines: str | None = None) -> str:
        inside = ["ip", "netns", "exec", self.prefix + where] if where else []
        done = subprocess.run(
            [*inside, *command],
            input=lines,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=self.environment,
            timeout=PATIENCE,
        )
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command[:8])}: {done.stderr.strip()}")
        return done.stdout

    def spawn(self, name: str, where: str, *command: str) -> None:
        with open(self.folder / f"{name}.log", "w") as log:
            self.processes[name] = subprocess.Popen(
                ["ip", "netns", "exec", self.prefix + where, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self.environment,
                process_group=0,
            )
        self.callback(stop, self.processes[name])

    def wait_for_log(self, name: str, text: str) -> None:
        def has_text() -> bool:
            log = (self.folder / f"{name}.log").read_text(errors="replace")
            if self.processes[name].poll() is not None:
                raise RuntimeError(f"{name} has ended: {log}")
            return text in log

        wait_for(has_text, f"'{text}' from {name}")

    @contextmanager
    def inside(self, where: str) -> Iterator[None]:
        """Sockets that this thread makes meanwhile belong to that namespace."""

        def enter(descriptor: int) -> None:
            if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), "setns")

        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.prefix}{where}") as there:
            enter(there.fileno())
            try:
                yield
            finally:
                enter(home.fileno())

    def start(self, node_settings: str = "") -> None:
        (self.folder / "fabric.key").write_text(secrets.token_hex(32))
        (self.folder / "controller.toml").write_text(self.fabric_table)
        self.lay_cables()
        self.start_controller()
        self.spawn("nats", HUB, "nats-server", "--jetstream", "--store_dir", "nats", "--addr", f"{LAN}.254")
        self.start_switches()
        self.wait_for_log("nats", "Server is ready")
        for host in HOSTS:
            cluster = f'[cluster]\nnode = "{host}"\nnats = "nats://{LAN}.254:4222"\n'
            (self.folder / f"{host}.toml").write_text("\n".join([cluster, node_settings, self.fabric_table]))
            self.spawn(host, host, self.weir, "serve", "-c", f"{host}.toml", "--data", host, "--threads", "1")
        for host in HOSTS:
            self.wait_for_log(host, "ready")
        self.wait_until_settled()

    def lay_cables(self) -> None:
        """A switch's port is named after the two ends of its cable, as in agg1-edge2."""
        for name in [HUB, *HOSTS]:
            self.run(None, "ip", "netns", "add", self.prefix + name)
            self.callback(self.run, None, "ip", "netns", "delete", self.prefix + name)
        self.run(HUB, "sysctl", "-q", "net.ipv6.conf.default.disable_ipv6=1")
        lines = ["link set lo up", "link add lan up type bridge", f"address add {LAN}.254/24 dev lan"]
        for a, b in LINKS:
            lines += [f"link add {a}-{b} up type veth peer name {b}-{a}", f"link set {b}-{a} up"]
        for host, edge in HOSTS.items():
            lines += [
                f"link add {edge}-{host} up type veth peer name fab0 netns {self.prefix}{host}",
                f"link add lan-{host} up master lan type veth peer name lan0 netns {self.prefix}{host}",
            ]
        self.run(HUB, "ip", "-batch", "-", lines="\n".join(lines))
        for number, host in enumerate(HOSTS, 1):
            self.run(
                host,
                "ip",
                "-batch",
                "-",
                lines="\n".join(
                    [
                        "link set lo up",
                        f"address add {LAN}.{number}/24 dev lan0",
                        "link set lan0 up",
                        f"address add fe80::{number}/64 dev fab0 nodad",
                        "link set fab0 addrgenmode none",
                        "link set fab0 up",
                    ]
                ),
            )
            # A veth leaves the checksum to hardware, and a switch in user space does not add it.
            self.run(host, "ethtool", "--offload", "fab0", "tx", "off")

    def start_switches(self) -> None:
        self.run(None, "ovsdb-tool", "create", "conf.db", "/usr/share/openvswitch/vswitch.ovsschema")
        self.spawn("ovsdb", HUB, "ovsdb-server", "conf.db", "--remote=punix:db.sock")
        self.run(None, "ovs-vsctl", "--retry", "--no-wait", "init")
        # At the priority that its own service gives it: a starved switch drops packets.
        self.spawn("vswitchd", HUB, "nice", "-n", "-10", "ovs-vswitchd", "--disable-system")
        cables = [*LINKS, *((b, a) for a, b in LINKS), *((edge, host) for host, edge in HOSTS.items())]
        words = ""
        for number, switch in enumerate(SWITCHES, 1):
            words += (
                f" -- add-br {switch} -- set bridge {switch} datapath_type=netdev fail_mode=secure"
                f" protocols=OpenFlow13 other-config:datapath-id={number:016x} controller=@{switch}"
                f' -- --id=@{switch} create controller target="tcp:127.0.0.1:6653" max_backoff=1000'
                " connection_mode=out-of-band"
            )
        words += "".join(f" -- add-port {here} {here}-{there}" for here, there in cables)
        self.run(None, "ovs-vsctl", *words.split())

    def start_controller(self) -> None:
        self.spawn("controller", HUB, self.weir, "fabric", "-c", "controller.toml")
        self.wait_for_log("controller", "ready")

    def status(self) -> Any:
        return json.loads(self.run(HUB, self.weir, "fabric", "status", "--json"))

    def metrics(self, host: str) -> dict[str, float]:
        """The node's figures for the fabric, without the weir_fabric_ before their names."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.inside(host), direct.open("http://127.0.0.1:9883/metrics", timeout=PATIENCE) as reply:
            return {
                name: float(value)
                for name, value in re.findall(r"^weir_fabric_(\S+) (\S+)$", reply.read().decode(), re.M)
            }

    def total(self, metric: str) -> int:
        return sum(int(self.metrics(host)[metric]) for host in HOSTS)

    def wait_until_settled(self, links: int = len(LINKS)) -> None:
        """Until every node has its flows, and reaches every other through the fabric."""

        def is_settled() -> bool:
            figures = (self.metrics(host) for host in HOSTS)
            return all(each["peers"] == len(HOSTS) - 1 and not each["pending"] for each in figures)

        wait_for(
            lambda: len((status := self.status())["links"]) == links and status["state"] == "forwarding",
            "the trees",
        )
        wait_for(is_settled, "the nodes to hear each other")

    def packets(self) -> dict[str, int]:
        """How many packets have crossed each cable of the fabric, either way."""
        ports = [f"{a}-{b}" for a, b in LINKS] + [f"{edge}-{host}" for host, edge in HOSTS.items()]
        links = json.loads(self.run(HUB, "ip", "-json", "-stats", "link"))
        return {
            link["ifname"]: link["stats64"]["rx"]["packets"] + link["stats64"]["tx"]["packets"]
            for link in links
            if link["ifname"] in ports
        }

    def cut_busiest_link(self) -> str:
        counts = self.packets()
        name = max((f"{a}-{b}" for a, b in LINKS), key=counts.__getitem__)
        self.run(HUB, "ip", "link", "set", name, "down")
        return name
