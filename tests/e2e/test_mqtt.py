"""The broker as Paho's and Mosquitto's clients see it."""
import json
import subprocess

import pytest
from paho.mqtt.packettypes import PacketTypes

from harness import PATIENCE, properties, wait_for


@pytest.mark.parametrize("version", [3, 4, 5])
@pytest.mark.parametrize("qos", [0, 1, 2])
def test_messages_arrive_in_order_through_a_wildcard(server, connect, version, qos):
    subscriber = connect(server.port, "sub", version)
    assert subscriber.subscribe("plant/+/temp", qos) == qos
    sent = [str(i) for i in range(300)]
    publisher = connect(server.port, "pub", version)
    publisher.publish("plant/a/other", "not this", qos)
    publisher.publish_all("plant/a/temp", sent, qos)
    assert subscriber.payloads(len(sent)) == sent


@pytest.mark.parametrize("version", ["mqttv31", "mqttv311", "mqttv5"])
def test_mosquitto_clients_pass_a_large_retained_message(server, version):
    common = ["-h", "127.0.0.1", "-p", str(server.port), "-V", version, "-q", "2"]
    payload = bytes(range(256)) * 20_000
    subprocess.run(["mosquitto_pub", *common, "-t", "firmware/1", "-r", "-s"], input=payload, check=True,
                   timeout=PATIENCE)
    got = subprocess.run(["mosquitto_sub", *common, "-t", "firmware/#", "-C", "1", "-N"], check=True,
                         capture_output=True, timeout=PATIENCE)
    assert got.stdout == payload


def test_request_and_response_properties_pass_unchanged(server, connect):
    client = connect(server.port)
    client.subscribe("ask", 1, properties=properties(PacketTypes.SUBSCRIBE, SubscriptionIdentifier=300))
    pairs = [("a", "1"), ("a", "2")]
    client.publish("ask", "?", ResponseTopic="answer", CorrelationData=b"\0\1", ContentType="text/plain",
                   UserProperty=pairs, MessageExpiryInterval=1000)
    got = client.receive().properties
    assert (got.ResponseTopic, got.CorrelationData, got.ContentType) == ("answer", b"\0\1", "text/plain")
    assert (got.UserProperty, got.SubscriptionIdentifier) == (pairs, [300])
    assert 900 < got.MessageExpiryInterval <= 1000


def test_a_shared_subscription_gives_each_message_to_one_member(server, connect):
    members = [connect(server.port) for _ in range(3)]
    for member in members:
        member.subscribe("$share/workers/jobs/#", 1)
    connect(server.port).publish_all("jobs/1", range(30))
    assert sorted(int(job) for member in members for job in member.payloads(10)) == list(range(30))


def test_a_bridge_from_mosquitto_is_not_sent_its_own_messages(server, connect, peers):
    far = peers.mosquitto(f"allow_anonymous true\nconnection weir\naddress 127.0.0.1:{server.port}\n"
                          "notifications false\ntopic t both 1").start()
    wait_for(lambda: any(client["subscriptions"] for client in json.loads(server.http("/api/v1/clients"))))
    there, here = connect(far.port), connect(server.port)
    for client in (there, here):
        client.subscribe("t", 1)
    there.publish("t", "from there")
    assert here.payloads(1) == ["from there"]
    here.publish("t", "from here")
    assert there.payloads(2) == ["from there", "from here"]


def test_system_topics_count_clients(server, connect):
    watcher = connect(server.port)
    watcher.subscribe("$SYS/broker/version")
    assert watcher.payloads(1)[0].startswith("weir version ")
    watcher.subscribe("$SYS/broker/clients/connected")
    wait_for(lambda: watcher.payloads(1) == ["1"])


def test_health_and_metrics(server, connect):
    client = connect(server.port)
    client.subscribe("t")
    client.publish_all("t", "abc")
    assert server.http("/healthz") == "ok\n"
    assert server.metric("weir_messages_received_total") == 3
    assert server.metric("weir_messages_sent_total") == 3
    assert server.metric("weir_clients_connected") == 1
