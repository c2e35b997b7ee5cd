"""Real MQTT clients on a fat tree of 10 Open vSwitches and 8 nodes. The tests share it, and run in order."""
import collections
import itertools
import os
import pathlib
import random
import re
import signal
import subprocess
import sys
import time

import pytest

import testbed
from clients import Clients
from harness import WEIR
from testbed import HOSTS, LINKS, wait_for

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 and "CI" not in os.environ, reason="network namespaces need root"
)

EXAMPLE = pathlib.Path(testbed.__file__).parent
BUDGET = 60
BATCH = 500
OURS = "cookie=0x7765697200000001"
FOREIGN_FLOW = "cookie=0x7,priority=5,ip,nw_dst=192.0.2.99,actions=drop"
RANDOM = random.Random(1)
IDS = itertools.count()


class Plant:
    def __init__(self, network):
        self.network, self.clients = network, Clients(network)
        self.boxes = {host: [] for host in HOSTS}
        self.due = {host: collections.Counter() for host in HOSTS}

    def subscribe(self, boxes):
        for host, its_own in boxes.items():
            self.boxes[host] += its_own
        self.clients.subscribe(
            {
                host: ["temp BETWEEN {} AND {} AND load >= {} AND load < {}".format(*box) for box in its_own]
                for host, its_own in boxes.items()
            }
        )

    def wants(self, host, event):
        return any(
            a <= event.get("temp", -1) <= b and c <= event["load"] < d for a, b, c, d in self.boxes[host]
        )

    def publish(self, events, wants=None, **options):
        """Returns how many were for another host, and how many of those the fabric carried."""
        wants = wants or self.wants
        events = [(source, {"id": next(IDS), **event}) for source, event in events]
        before = self.network.total("events_sent_total")
        self.clients.publish(events, wants, **options)
        for host in HOSTS:
            self.due[host].update(event["id"] for _, event in events if wants(host, event))
        self.check()
        remote = sum(any(wants(host, event) for host in HOSTS if host != source) for source, event in events)
        return remote, self.network.total("events_sent_total") - before

    def publish_at_random(self, count):
        return self.publish(
            [
                (
                    RANDOM.choice(list(HOSTS)),
                    {"temp": RANDOM.randint(0, 400) / 4, "load": RANDOM.randint(0, 1000)},
                )
                for _ in range(count)
            ]
        )

    def expect_the_fabric_to_carry(self, count):
        """On a starved machine a node may miss beacons, and rightly take the cluster's path for a moment.
        So every batch must arrive exactly, but counts only if the fabric carried all of it."""

        def carries_a_batch():
            remote, carried = self.publish_at_random(BATCH)
            assert carried <= remote and remote > BATCH / 10
            return carried == remote

        for _ in range(count // BATCH):
            wait_for(carries_a_batch, "the fabric to carry a whole batch")

    def check(self):
        with self.clients.arrival:
            assert self.clients.received == self.due

    def flows(self, switch):
        return self.network.run(
            None, "ovs-ofctl", "-O", "OpenFlow13", "--no-stats", "dump-flows", switch
        ).splitlines()

    def add_flow(self, switch, flow):
        self.network.run(None, "ovs-ofctl", "-O", "OpenFlow13", "add-flow", switch, flow)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fabric")
    (folder / "acl").write_text("topic readwrite #\n")
    table = re.sub("max_rate.*", f"flow_budget = {BUDGET}\ntrees = 2", (EXAMPLE / "weir.toml").read_text())
    with testbed.Testbed(folder, WEIR, table) as network:
        network.start('[auth]\nacl_file = "acl"\nallow_anonymous = true\n')
        made = Plant(network)
        made.add_flow("edge1", FOREIGN_FLOW)
        corners = {
            host: [(RANDOM.randint(0, 80), RANDOM.randint(0, 700)) for _ in range(5)] for host in HOSTS
        }
        made.subscribe(
            {
                host: [(t, t + RANDOM.randint(0, 20), n, n + RANDOM.randint(1, 300)) for t, n in its_own]
                for host, its_own in corners.items()
            }
        )
        network.wait_until_settled()
        yield made
        made.check()
    for name in ["controller", *HOSTS]:
        assert network.processes[name].returncode == 0, (folder / f"{name}.log").read_text()


def test_the_example_runs_and_cleans_up(tmp_path):
    command = [sys.executable, "-B", EXAMPLE / "run.py", "--weir", WEIR, "--events", "300", "--stay"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env={**os.environ, "TMPDIR": str(tmp_path)}
    ) as example:
        try:
            output = "".join(itertools.takewhile(lambda line: "ovs-ofctl" not in line, example.stdout))
            namespaces = re.search(r"netns exec (\S+-)h8", output)[1] + "*"
            pids = [
                pid
                for path in pathlib.Path("/run/netns").glob(namespaces)
                for pid in subprocess.check_output(["ip", "netns", "pids", path.name], text=True).split()
            ]
        finally:
            example.send_signal(signal.SIGINT)
    assert len(re.findall(r"exactly those that were due; [1-9]\d* of the events crossed", output)) == 2
    assert len(pids) >= 12 and not [pid for pid in pids if os.path.exists(f"/proc/{pid}")]
    assert not [*pathlib.Path("/run/netns").glob(namespaces), *tmp_path.iterdir()]


def test_ten_thousand_events_reach_exactly_their_subscribers(plant):
    start, before = time.monotonic(), plant.network.packets()
    plant.expect_the_fabric_to_carry(10_000)
    network = plant.network
    sent, received = network.total("events_sent_total"), network.total("events_received_total")
    crossings = [count - before[link] for link, count in network.packets().items()]
    beacons_and_probes = 40 * (time.monotonic() - start + 1)
    assert received < sum(crossings) and max(crossings) < sent + beacons_and_probes
    wait_for(lambda: network.status()["received"] == network.total("events_received_total"), "the reports")
    status = network.status()
    assert (len(status["switches"]), len(status["links"]), len(status["hosts"])) == (10, 16, 8)
    assert status["false_positive_rate"] == network.total("false_positives_total") / status["received"] > 0
    assert any(switch["coarsened"] for switch in status["switches"])
    for name, switch in zip(testbed.SWITCHES, status["switches"]):
        assert switch["flows"] == sum(OURS in flow for flow in plant.flows(name)) <= BUDGET


def test_what_the_fabric_cannot_carry_arrives_once_all_the_same(plant):
    plant.subscribe({"h8": [(-1, 200, 990, 2000)]})
    plant.network.wait_until_settled()
    usual = {"temp": 50, "load": 995}
    wait_for(lambda: plant.publish([("h1", usual)]) == (1, 1), "the fabric to carry the usual")
    for event in ({**usual, "temp": 101}, {**usual, "load": 1001}, {**usual, "note": "x" * 1500}):
        assert plant.publish([("h1", event)]) == (1, 0)
    for qos in (1, 2):
        assert plant.publish([("h1", usual)], qos=qos) == (1, 0)
    plant.clients.subscribe({"h7": ["temp IS NULL"]})
    assert plant.publish([("h1", {"load": 5})], lambda host, _: host == "h7") == (1, 0)


def test_the_receiver_applies_its_acl(plant):
    network = plant.network
    (network.folder / "acl").write_text("topic readwrite #\ntopic deny plant/secret\n")
    network.processes["h8"].send_signal(signal.SIGHUP)
    network.wait_for_log("h8", "reloaded")
    secret = [("h1", {"temp": 50, "load": 999})]
    wait_for(
        lambda: plant.publish(secret, lambda *_: False, topic="plant/secret")[1] == 1,
        "the fabric to carry a secret",
    )
    plant.publish(secret)


def test_nothing_is_lost_or_doubled_while_flows_are_installed(plant):
    passed_over = 'passed_over_total{reason="not_ready"}'
    before = plant.network.total(passed_over)
    plant.network.processes["controller"].send_signal(signal.SIGSTOP)  # Stopped, it installs nothing.
    try:
        plant.subscribe({"h5": [(0, 100, 0, 1001)]})
        wait_for(
            lambda: plant.publish_at_random(50) and plant.network.total(passed_over) > before,
            "the cluster's path",
        )
    finally:
        plant.network.processes["controller"].send_signal(signal.SIGCONT)
    wait_for(lambda: len(set(plant.publish_at_random(200))) == 1, "the fabric to take over")


def test_events_flow_again_after_a_link_is_cut(plant):
    plant.network.cut_busiest_link()
    plant.network.wait_until_settled(len(LINKS) - 1)
    plant.expect_the_fabric_to_carry(2000)


def test_forwarding_outlasts_the_controller_which_then_reconciles(plant):
    network = plant.network
    network.processes["controller"].kill()
    plant.expect_the_fabric_to_carry(1000)
    stale = f"{OURS},priority=60049,udp6,tp_dst=9885,ipv6_dst=ff0e:1234:5678:9abc::/64,actions=drop"
    for flow in (stale, f"{OURS},priority=9,arp,actions=drop"):
        plant.add_flow("edge1", flow)
    network.start_controller()
    wait_for(
        lambda: plant.publish_at_random(20) and network.status()["state"] == "forwarding",
        "the new controller",
    )
    network.wait_until_settled(len(LINKS) - 1)
    plant.expect_the_fabric_to_carry(1000)
    flows = plant.flows("edge1")
    assert [
        flow.replace(", ", ",").replace(" ", ",").strip(",") for flow in flows if OURS not in flow
    ] == [FOREIGN_FLOW]
    assert not [flow for flow in flows if re.search("9abc|arp", flow)]


def test_deleted_flows_come_back_as_far_as_the_table_has_room(plant):
    network, room = plant.network, 25
    assert len(plant.flows("edge1")) > room + 1
    limit = f"--id=@t create Flow_Table flow_limit={room + 1} -- set bridge edge1 flow_tables:0=@t"
    network.run(None, "ovs-vsctl", "--", *limit.split())  # The foreign flow takes one place.
    network.run(None, "ovs-ofctl", "-O", "OpenFlow13", "del-flows", "edge1", f"{OURS}/-1")
    edge1 = testbed.SWITCHES.index("edge1")
    wait_for(lambda: network.status()["switches"][edge1]["flow_budget"] == room, "a lower budget")
    network.wait_until_settled(len(LINKS) - 1)
    plant.expect_the_fabric_to_carry(500)


def test_events_go_round_a_failed_switch(plant):
    network = plant.network
    counts = network.packets()
    core = max(
        ("core1", "core2"), key=lambda name: sum(count for link, count in counts.items() if name in link)
    )
    network.run(None, "ovs-vsctl", "del-br", core)
    wait_for(lambda: len(network.status()["switches"]) == 9, "the switch to be missed")
    network.wait_until_settled(len(network.status()["links"]))
    plant.expect_the_fabric_to_carry(1000)
