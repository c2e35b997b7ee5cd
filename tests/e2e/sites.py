"""A cluster whose two leaves lie at the far ends of delayed links, and devices that publish there."""
import json
import os
import random
import subprocess
import tempfile
import threading
import time

from cluster import Cluster, tool
from harness import PATIENCE, wait_for
from raw_mqtt import Raw, publish_packet

DELAYS_MS = {"leaf1": 20, "leaf2": 35}  # Each way, between that leaf and the core.


class Sites(Cluster):
    """Each leaf's link runs through two taps, joined by wirefilter."""

    def __init__(self, folder, core=3, **options):
        self.wires, self.sockets = [], tempfile.TemporaryDirectory()
        super().__init__(folder, core, leaves=2, namespaces=True, **options)

    def make_network(self):
        super().make_network()
        switch = f"{self.prefix}-switch"
        for name, delay in DELAYS_MS.items():
            tool("ip", "-n", switch, "-batch", "-", input=f"""
                tuntap add near-{name} mode tap
                tuntap add far-{name} mode tap
                link add at-{name} up type bridge
                link set to-{name} master at-{name}
                link set near-{name} up master at-{name}
                link set far-{name} up master br0
            """.rstrip() + "\n")
            hub = f"{self.sockets.name}/{name}"
            self.run_wire(switch, "vde_switch", "--hub", "--tap", f"near-{name}", "--sock", hub)
            wait_for(lambda: os.path.exists(f"{hub}/ctl"), "vde_switch")
            self.run_wire(switch, "wirefilter", "-v", f"{hub}:tap://far-{name}", "-d", str(delay))

    def run_wire(self, namespace, *command):
        self.wires.append(subprocess.Popen(["ip", "netns", "exec", namespace, *command],
                                           stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))

    def long_link_bytes(self):
        """Every frame to or from either leaf, by its interface's counters."""
        total = 0
        for name in DELAYS_MS:
            [link] = json.loads(tool("ip", "-n", self[name].namespace, "-j", "-s", "link", "show", "eth0"))
            total += link["stats64"]["rx"]["bytes"] + link["stats64"]["tx"]["bytes"]
        return total

    def close(self):
        try:
            return super().close()
        finally:
            for wire in self.wires:
                wire.kill()
                wire.communicate(timeout=PATIENCE)
            self.sockets.cleanup()


class Devices:
    """Publishes readings to plant/DEVICE at each leaf, at `rates[leaf]` a second, which may be changed."""
    TICKS_PER_SECOND = 20

    def __init__(self, sites, rates, devices=10):
        self.rates, self.devices, self.sent = rates, devices, []
        self.clients = {}
        for name in rates:
            with sites[name].inside():
                self.clients[name] = Raw(sites[name].port)
        self.stopping, self.thread = threading.Event(), threading.Thread(target=self.publish)

    def __enter__(self):
        self.began = int(time.time()) + 1
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()
        for client in self.clients.values():
            client.close()

    def publish(self):
        """The readings are the same in every run, counted from `began`."""
        chance, tick = random.Random(1), 0
        while not self.stopping.wait(max(0, self.began + tick / self.TICKS_PER_SECOND - time.time())):
            for name, rate in self.rates.items():
                packets = []
                for _ in range(rate // self.TICKS_PER_SECOND):
                    device = f"{name}-{chance.randrange(self.devices)}"
                    reading = {"ts": self.began * 1000 + tick * 1000 // self.TICKS_PER_SECOND,
                               "value": chance.randrange(100_000)}
                    packets.append(publish_packet(f"plant/{device}".encode(), json.dumps(reading).encode()))
                    self.sent.append((device, reading["ts"], reading["value"]))
                self.clients[name].send(b"".join(packets))
            tick += 1
