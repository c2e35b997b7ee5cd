"""A cluster acts as one broker: real Weirs on real NATS servers, which are killed and cut off."""
import json
import os
import shutil
import signal
import subprocess
import threading
import time

import pytest

from cluster import Cluster, has_namespaces
from harness import PATIENCE, WEIR, Client, wait_for

ACL = "topic readwrite #\n\nuser guest\ntopic read public/#\n"
CONFIG = """
[auth]
acl_file = "acl"

[[channel]]
name = "alarms"
topics = ["alarm/#"]
deadline = "50ms"
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster(folder, 3, leaves=1, tls=True, config=CONFIG, files={"acl": ACL}) as made:
        yield made


@pytest.fixture
def cluster(running):
    """The same for each test, which leaves it running and unsubscribed."""
    yield running
    for client in running.clients:
        client.paho.disconnect()
    for client in running.clients:
        client.close()
    running.clients.clear()


def spread(cluster, node):
    """Returns once the others have all that `node` subscribes to, by a filter that is advertised after it."""
    topic = f"spread/{os.urandom(4).hex()}"
    watcher = node.connect()
    for other in cluster:
        if other is not node and other.expected_to_run:
            watcher.subscribe(f"{topic}/{other.name}")
            publisher = other.connect()
            wait_for(lambda: publisher.publish(f"{topic}/{other.name}", qos=0) or
                     any(message.topic.endswith(other.name) for message in list(watcher.messages.queue)))
    wait_for(lambda: node.status()["ready"])


def subscriber(cluster, node, topic, qos=1, **options):
    client = node.connect(**options)
    assert client.subscribe(topic, qos) == qos
    spread(cluster, node)
    return client


def weir(*args):
    return subprocess.run([WEIR, *args], capture_output=True, text=True, timeout=PATIENCE)


def numbers(count, start=0):
    return [str(i) for i in range(start, start + count)]


def retained_at(node, topics):
    client = node.connect()
    for topic in (topics, f"end/{node.name}"):
        client.subscribe(topic)
    client.publish(f"end/{node.name}", qos=0)
    found = {}
    while not (message := client.receive()).topic.startswith("end/"):
        found[message.topic] = message.payload.decode()
    client.paho.disconnect()
    return found


def test_every_qos_crosses_between_core_and_leaf_in_order_with_its_properties(cluster):
    receivers = [subscriber(cluster, cluster[name], "cross/#", 2) for name in ("n2", "leaf1")]
    for sender, qos in [("n1", 0), ("n1", 1), ("n1", 2), ("leaf1", 0), ("leaf1", 2)]:
        cluster[sender].connect().publish_all("cross/x", numbers(100), qos, ContentType="text/plain")
        for receiver in receivers:
            got = [receiver.receive() for _ in range(100)]
            assert [message.payload.decode() for message in got] == numbers(100)
            assert {(message.qos, message.properties.ContentType) for message in got} == {(qos, "text/plain")}


@pytest.mark.parametrize("qos", [0, 1])
def test_a_message_larger_than_nats_takes_crosses_whole(cluster, qos):
    receiver, payload = subscriber(cluster, cluster["n3"], f"large/{qos}"), os.urandom(3_000_000)
    cluster["n1"].connect().publish(f"large/{qos}", payload, qos)
    assert receiver.receive().payload == payload


def test_only_what_passes_a_content_filter_crosses_and_only_to_that_node(cluster):
    sender = cluster["n1"]
    receiver = subscriber(cluster, cluster["n2"], "$where/t >= 98/hot/+")
    publisher = sender.connect()
    before = {node["name"]: node["sent"] for node in sender.status()["nodes"]}
    publisher.publish_all("hot/a", [json.dumps({"t": t}) for t in range(100)])
    assert [json.loads(payload)["t"] for payload in receiver.payloads(2)] == [98, 99]
    wait_for(lambda: sender.metric('weir_cluster_sent_total{node="n2"}') == before["n2"] + 2)
    for name in ("n3", "leaf1"):
        assert sender.view_of(cluster[name])["sent"] == before[name]


def test_a_shared_subscription_gets_each_message_once_and_passes_over_absent_members(cluster):
    subscriber(cluster, cluster["leaf1"], "$share/g/jobs", client_id="absent", persistent=True).close()
    spread(cluster, cluster["leaf1"])
    everything = subscriber(cluster, cluster["n2"], "jobs")
    members = [subscriber(cluster, cluster[name], "$share/g/jobs") for name in ("n1", "n2", "n3")]
    cluster["n1"].connect().publish_all("jobs", numbers(90))
    assert everything.payloads(90) == numbers(90)
    wait_for(lambda: sum(member.messages.qsize() for member in members) >= 90)
    shares = [member.payloads(member.messages.qsize()) for member in members]
    assert sorted(sum(shares, []), key=int) == numbers(90) and all(shares)


def test_a_will_crosses_and_acls_apply_on_delivery(cluster):
    guest = subscriber(cluster, cluster["n2"], "+/state", prepare=lambda paho: paho.username_pw_set("guest"))
    mortal = cluster["n1"].connect(prepare=lambda paho: paho.will_set("public/state", "gone", 1))
    mortal.publish("secret/state", "hidden")
    mortal.paho.socket().shutdown(2)
    assert guest.payloads(1) == ["gone"]


def test_retained_messages_and_removals_reach_every_node_and_one_with_a_new_disk(cluster):
    publisher, late = cluster["n1"].connect(), cluster["n3"]
    for topic, payload, qos in [("a", "1", 1), ("b", "2", 0), ("c", "3", 1), ("c", "", 1)]:
        publisher.publish(f"kept/{topic}", payload, qos, retain=True)
    cluster["leaf1"].connect().publish("kept/d", "4", retain=True)
    expected = {"kept/a": "1", "kept/b": "2", "kept/d": "4"}
    for node in cluster:
        wait_for(lambda: retained_at(node, "kept/#") == expected)
    late.stop()
    shutil.rmtree(late.data)
    late.start()
    wait_for(lambda: retained_at(late, "kept/#") == expected)
    late.connect().publish("kept/a", "", retain=True)
    wait_for(lambda: "kept/a" not in retained_at(cluster["n2"], "kept/#"))


def test_a_wrong_password_or_a_taken_name_is_refused_by_name(cluster, tmp_path):
    original = cluster["n2"].folder
    for change, complaint in [(('password = "', 'password = "x'), "refused the credentials of node 'n2'"),
                              (("", ""), "a running node is already called 'n2'")]:
        (original / "other.toml").write_text((original / "weir.toml").read_text().replace(*change))
        refused = weir("serve", "-c", original / "other.toml", "--data", tmp_path, "--mqtt=0", "--http=0")
        assert refused.returncode == 1 and complaint in refused.stderr
    assert cluster["n2"].status()["error"] == ""


def test_what_is_acknowledged_arrives_once_in_order_though_each_weir_is_killed(cluster):
    sender, receiver, bystander = cluster["n1"], cluster["n2"], cluster["n3"]
    subscriber(cluster, receiver, "crash", 2, client_id="patient", persistent=True).close()
    witness = subscriber(cluster, cluster["leaf1"], "crash", 2)
    for turn, victim in enumerate([receiver, bystander, sender]):
        publisher = sender.connect()
        publisher.publish_all("crash", numbers(200, 400 * turn), 2)
        victim.kill()
        if victim is sender:
            # NATS has them, so they do not wait for the sender's return.
            assert witness.payloads(1000) == numbers(1000)
            receiver.wait_until_sees(sender, "down")
            publisher = victim.start().connect()
        publisher.publish_all("crash", numbers(200, 400 * turn + 200), 2)
        if victim is not sender:
            victim.start()
    assert witness.payloads(200) == numbers(200, 1000)
    assert receiver.connect("patient", persistent=True).payloads(1200) == numbers(1200)


def test_nothing_is_lost_or_repeated_while_each_nats_server_is_killed_in_turn(cluster):
    receiver, publisher = subscriber(cluster, cluster["n2"], "steady"), cluster["n1"].connect()
    sent, stopping = [], threading.Event()

    def publish():
        while not stopping.wait(0.02):
            sent.append(str(len(sent)))
            publisher.paho.publish("steady", sent[-1], 1)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        for node in cluster.nodes[:3]:
            node.nats.kill()
            killed, goal = time.monotonic(), len(sent) + 10
            wait_for(lambda: receiver.messages.qsize() >= goal, "messages to flow again")
            print(f"without the server of {node.name}, resumed in {time.monotonic() - killed:.1f} s")
            node.nats.start()
            wait_for(lambda: node.status()["nats"].endswith(f":{node.nats_port}"), "its return")
    finally:
        stopping.set()
        thread.join()
    publisher.publish("steady", "end")
    assert receiver.payloads(len(sent) + 1) == [*sent, "end"]


@pytest.mark.skipif(not has_namespaces(), reason="needs the right to make network namespaces")
def test_a_leaf_that_is_cut_off_keeps_serving_and_both_sides_catch_up_urgent_first(tmp_path):
    with Cluster(tmp_path, 1, leaves=1, namespaces=True, config=CONFIG, files={"acl": ACL}) as cluster:
        core, leaf = cluster
        at_core = subscriber(cluster, core, "+/up")
        subscriber(cluster, leaf, "bulk/down", client_id="below", persistent=True)
        core.connect().publish("state/removed", "x", retain=True)
        wait_for(lambda: retained_at(leaf, "state/#"))
        cluster.partition(leaf)
        core.wait_until_sees(leaf, "unreachable")
        leaf.kill()
        publisher, local = leaf.start().connect(), leaf.connect()
        local.subscribe("bulk/up", 1)
        bulk = [number.ljust(1000) for number in numbers(500)]
        publisher.publish_all("bulk/up", bulk)
        publisher.publish("alarm/up", "fire")
        assert local.payloads(500) == bulk
        assert leaf.view_of(core)["queued"] == 501 and leaf.view_of(core)["state"] == "unknown"
        at_leaf = leaf.connect("below", persistent=True)
        core.connect().publish_all("bulk/down", numbers(50))
        for node, topic, payload in [(core, "state/both", "earlier"), (leaf, "state/both", "later"),
                                     (leaf, "state/removed", ""), (core, "state/core", "only")]:
            node.connect().publish(topic, payload, retain=True)

        cluster.heal()
        got = at_core.payloads(501)
        assert got.index("fire") < 100 and [each for each in got if each != "fire"] == bulk
        assert at_leaf.payloads(50) == numbers(50)
        for node in cluster:
            wait_for(lambda: retained_at(node, "state/#") == {"state/both": "later", "state/core": "only"})

        core.wait_until_sees(leaf, "up")
        assert "is running" in core.run("cluster", "forget", "leaf1").stderr
        leaf.pause()
        core.wait_until_sees(leaf, "down")
        assert core.run("cluster", "forget", "leaf1").returncode == 0
        wait_for(lambda: 'node="leaf1"' not in core.http("/metrics"))
        leaf.resume()
        core.wait_until_sees(leaf, "up")


def test_up_prints_its_nodes_outlives_one_stops_them_all_and_resumes(tmp_path):
    command = [WEIR, "cluster", "up", "1", "--leaves", "1", "--dir", tmp_path, "--json", "--threads", "1"]

    def inspect(*args):
        return weir("cluster", *args, "--data", core["data"])

    for first in (True, False):
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as up:
            try:
                core, leaf = [json.loads(up.stdout.readline()) for _ in range(2)]
                assert {"node", "mqtt", "http", "token", "pid", "nats_pid"} <= core.keys()
                client = Client(int((leaf if first else core)["mqtt"].split(":")[1]))
                if first:
                    client.publish("kept", "still here", retain=True)
                    assert "running already" in weir(*command[1:]).stderr
                    os.kill(leaf["pid"], signal.SIGKILL)
                    assert "node leaf1 was ended by signal 9" in up.stderr.readline()
                    assert "This is node n1" in inspect("status").stdout
                    assert "/weir/inbox/n1/" in inspect("get", "/").stdout.split()
                    assert inspect("get", "/weir/no/such").returncode == 1
                else:
                    client.subscribe("kept")
                    assert client.payloads(1) == ["still here"]
                client.close()
            finally:
                up.terminate()
            assert up.wait(PATIENCE) == 0
        for node in (core, leaf):
            assert not any(os.path.exists(f"/proc/{node[key]}") for key in ("pid", "nats_pid"))


def test_a_single_node_says_so(server):
    assert json.loads(server.http("/api/v1/cluster"))["clustered"] is False


@pytest.mark.parametrize("table, complaint", [
    ('nats = "nats://127.0.0.1"', "node"),
    ('node = "a b"', "unlike 'a b'"),
    ('node = "a"\nnats = "http://127.0.0.1"', "expected nats://"),
    ('node = "a"\nleaf = true', "a leaf needs"),
    ('node = "a"\nca = "missing.pem"', "missing.pem"),
])
def test_a_mistake_in_the_configuration_is_named(tmp_path, table, complaint):
    (tmp_path / "weir.toml").write_text(f"[cluster]\n{table}\n")
    checked = weir("check", "-c", tmp_path / "weir.toml")
    assert checked.returncode == 2 and complaint in checked.stderr
