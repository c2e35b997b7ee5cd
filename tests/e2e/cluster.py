"""A cluster as `weir cluster init` configures it, whose servers can be killed, paused and cut off.

    with Cluster(tmp_path, 3, leaves=1, namespaces=True) as cluster:
        client = cluster["n1"].connect()
        cluster["n2"].kill(); cluster["n2"].start(); cluster["n3"].nats.pause()
        cluster.partition(cluster["leaf1"]); cluster.heal()
"""
import contextlib
import ctypes
import json
import os
import random
import shutil
import signal
import socket
import subprocess

from harness import PATIENCE, WEIR, Client, Server, wait_for

PATH = os.environ["PATH"] + ":/usr/sbin"
CLONE_NEWNET = 0x40000000
NATS_PORT_OFFSETS = (0, 2000, 3200)


def tool(name, *args, **options):
    return subprocess.run([shutil.which(name, path=PATH), *args], check=True, capture_output=True, text=True,
                          **options).stdout


def has_namespaces():
    return subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


def free_nats_port(taken):
    """Below the range of outgoing connections, so that it is still free after a restart."""
    while True:
        port = random.SystemRandom().randrange(10000, 16000)
        ports = {port + offset for offset in NATS_PORT_OFFSETS}
        with contextlib.suppress(OSError), contextlib.ExitStack() as probes:
            for each in ports:
                probes.enter_context(socket.socket()).bind(("127.0.0.1", each))
            if not ports & taken:
                taken |= ports
                return port


class Pausable:
    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


class Nats(Pausable):
    def __init__(self, node):
        self.node, self.process = node, None

    def start(self):
        with open(self.node.folder / "nats.log", "a") as log, self.node.inside():
            self.process = subprocess.Popen([shutil.which("nats-server", path=PATH), "-c", "nats.conf"],
                                            cwd=self.node.folder, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait(PATIENCE)

    def streams(self):
        """As JetStream lists them; None if it cannot say now. Not with TLS."""
        login = {"user": "weir", "pass": (self.node.cluster.folder / "password").read_text().strip()}
        with contextlib.suppress(OSError), self.node.inside():
            with socket.create_connection(("127.0.0.1", self.node.nats_port), 1) as link:
                link.sendall(f"CONNECT {json.dumps(login)}\r\nSUB answer 1\r\n"
                             "PUB $JS.API.STREAM.LIST answer 0\r\n\r\n".encode())
                for answer in (json.loads(line) for line in link.makefile("rb") if line.startswith(b"{")):
                    return None if answer.get("missing") else answer.get("streams")

    def wait_until_replicas_are_current(self):
        """If another server dies while this one catches up, nats-server 2.9 may elect nobody for a minute."""
        def is_whole(stream):
            group = stream.get("cluster", {})
            return group.get("leader") and all(each["current"] for each in group.get("replicas", []))
        wait_for(lambda: (streams := self.streams()) and all(map(is_whole, streams)), "NATS to catch up")


class Node(Server, Pausable):
    """A harness.Server with a NATS server beside it. In a namespace, open sockets to it within inside()."""

    def __init__(self, cluster, name, host, nats_port, namespace):
        self.cluster, self.name, self.host, self.nats_port = cluster, name, host, nats_port
        self.namespace, self.nats, self.process = namespace, Nats(self), None

    def configure(self, args, config, files):
        folder = self.cluster.folder / self.name
        Server.__init__(self, folder, *args, config=(folder / "weir.toml").read_text() + config, files=files,
                        port=free_nats_port(self.cluster.ports))

    @contextlib.contextmanager
    def inside(self):
        """Sockets and processes that this thread makes meanwhile are in the node's network namespace."""
        if not self.namespace:
            yield
            return
        setns = ctypes.CDLL(None).setns
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.namespace}") as there:
            assert setns(there.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert setns(home.fileno(), CLONE_NEWNET) == 0

    def start(self):
        with self.inside():
            return super().start()

    def http(self, path, body=None):
        with self.inside():
            return super().http(path, body)

    def connect(self, *args, **options):
        """A harness.Client, which the cluster closes."""
        with self.inside():
            self.cluster.clients.append(Client(self.port, *args, **options))
        return self.cluster.clients[-1]

    def run(self, *args, **options):
        """Runs a command that talks to this node's API."""
        with self.inside():
            return subprocess.run([WEIR, *args, "--data", str(self.data)], capture_output=True, text=True,
                                  timeout=PATIENCE, **options)

    def status(self):
        return json.loads(self.http("/api/v1/cluster"))

    def view_of(self, other):
        return next((node for node in self.status()["nodes"] if node["name"] == other.name), {})

    def wait_until_sees(self, other, state):
        wait_for(lambda: self.view_of(other).get("state") == state,
                 f"{self.name} to see {other.name} {state}")


class Cluster:
    """Nodes n1, n2... and leaf1, leaf2... `config` ends each weir.toml; `args` go to `weir serve`."""

    def __init__(self, folder, core=3, leaves=0, namespaces=False, tls=False, config="", files=None,
                 args=("--threads", "1")):
        self.folder, self.clients, self.ports = folder, [], set()
        self.prefix = f"weir-{os.getpid()}-{os.urandom(2).hex()}" if namespaces else None
        self.made_namespaces = []
        names = [f"n{i + 1}" for i in range(core)] + [f"leaf{i + 1}" for i in range(leaves)]
        self.nodes = [Node(self, name, f"10.77.0.{i + 1}", 4222, f"{self.prefix}-{name}") if namespaces else
                      Node(self, name, "127.0.0.1", free_nats_port(self.ports), None)
                      for i, name in enumerate(names)]
        places = [f"{node.name}={node.host}:{node.nats_port}" for node in self.nodes]
        flags = [f"--leaf={each}" for each in places[core:]] + ([] if tls else ["--no-tls"])
        subprocess.run([WEIR, "cluster", "init", *places[:core], "--dir", folder, *flags], check=True,
                       stdout=subprocess.DEVNULL)
        for node in self.nodes:
            node.configure(args, config, files)

    def __iter__(self):
        return iter(self.nodes)

    def __getitem__(self, which):
        return self.nodes[which] if isinstance(which, int) else {node.name: node for node in self}[which]

    def __enter__(self):
        try:
            if self.prefix:
                self.make_network()
            for node in self:
                node.nats.start()
            for node in self:
                node.start()
            self.wait_until_ready()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, failure, *_):
        statuses = self.close()
        for status, log in statuses:
            assert failure or status == 0, log

    def wait_until_ready(self):
        """Until each running node can write to NATS, and sees the other running ones."""
        running = [node for node in self if node.expected_to_run]
        for node in running:
            wait_for(lambda: node.status()["ready"], f"{node.name} to join")
            for other in running:
                node.wait_until_sees(other, "up")

    def make_network(self):
        """Each node's eth0 is a port of one bridge, in a namespace of its own."""
        switch = f"{self.prefix}-switch"
        for name in [switch, *(node.namespace for node in self)]:
            tool("ip", "netns", "add", name)
            self.made_namespaces.append(name)
        tool("ip", "-n", switch, "-batch", "-", input="link add br0 up type bridge\n" + "".join(
            f"link add to-{node.name} up master br0 type veth peer name eth0 netns {node.namespace}\n"
            for node in self))
        for node in self:
            tool("ip", "-n", node.namespace, "-batch", "-",
                 input=f"link set lo up\naddr add {node.host}/24 dev eth0\nlink set eth0 up\n")

    def partition(self, *side):
        """Silently drops every packet between these nodes and the others."""
        assert self.prefix, "a partition needs namespaces=True"
        for node in self:
            others = ", ".join(other.host for other in self if (other in side) != (node in side))
            with node.inside():
                tool("nft", "-f", "-", input=f"""table ip partition {{
                    chain arriving {{ type filter hook input priority 0; ip saddr {{ {others} }} drop; }}
                }}""")

    def heal(self):
        assert self.prefix, "a partition needs namespaces=True"
        for node in self:
            with node.inside():
                tool("nft", "-f", "-", input="table ip partition\ndelete table ip partition\n")

    def close(self):
        try:
            running = [node for node in self if node.process and node.process.poll() is None]
            for node in running:
                node.resume()
                node.process.terminate()
            statuses = [(node.stop(), node.log()) for node in self if node.process and node.expected_to_run]
            for client in self.clients:
                client.close()
            return statuses
        finally:
            for node in self:
                if node.process:
                    node.process.kill()
                node.nats.kill()
            for name in self.made_namespaces:
                tool("ip", "netns", "delete", name)
