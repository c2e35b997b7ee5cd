"""The store-and-forward bridge, to a real Mosquitto and to another Weir."""

import subprocess
import time

import pytest
from paho.mqtt.subscribeoptions import SubscribeOptions

from harness import free_port, wait_for
from peers import make_certificate

OUT = 'out = ["up/#"]'
IN = 'in = ["down/#"]'
VERSIONS = pytest.mark.parametrize("version", ['version = "5"', 'version = "3.1.1"'])


def bridge(port, *settings, scheme="mqtt", host="127.0.0.1"):
    return "\n".join(["[[bridge]]", 'name = "b"', f'url = "{scheme}://{host}:{port}"',
                      'max_backoff = "100ms"', *settings, ""])


def metric(server, name):
    return server.metric(f'weir_bridge_{name}{{bridge="b"}}')


def wait_until_linked(server):
    wait_for(lambda: metric(server, "connected"), "the bridge to connect")


def numbers(count):
    return [str(n) for n in range(count)]


def payloads_before_end(client):
    return list(iter(lambda: client.receive().payload.decode(), "end"))


def without_repeats(payloads):
    return list(dict.fromkeys(payloads))


@pytest.fixture
def listen(connect):
    def subscribed(port, topic):
        client = connect(port)
        client.subscribe(topic, options=SubscribeOptions(qos=1, retainAsPublished=True))
        return client
    return subscribed


@VERSIONS
def test_a_backlog_of_a_link_never_up_survives_kill_9(serve, peers, mosquitto, connect, listen, version):
    link = peers.link(mosquitto.port)
    link.silent = True
    weir = serve(config=bridge(link.port, OUT, version))
    source = connect(weir.port)
    source.publish("up/t", "at QoS 0", qos=0)
    source.publish_all("up/t", [*numbers(3000), "end"])
    assert metric(weir, "queued_messages") == 3002
    weir.kill()
    weir.start()

    far = listen(mosquitto.port, "#")
    link.silent = False
    assert payloads_before_end(far) == ["at QoS 0", *numbers(3000)]
    wait_for(lambda: metric(weir, "queued_messages") == 0)
    assert metric(weir, "sent_total") == 3002


def test_a_link_that_keeps_breaking_loses_nothing_either_way(serve, peers, mosquitto, connect, listen):
    link = peers.link(mosquitto.port)
    weir = serve(config=bridge(link.port, OUT, IN))
    wait_until_linked(weir)
    near, far = listen(weir.port, "down/#"), listen(mosquitto.port, "up/#")
    link.cut_after_bytes = 20_000
    near.publish_all("up/t", [*numbers(2000), "end"])
    far.publish_all("down/t", [*numbers(2000), "end"])
    assert without_repeats(payloads_before_end(far)) == numbers(2000)
    assert without_repeats(payloads_before_end(near)) == numbers(2000)
    assert metric(weir, "connections_total") > 2


@VERSIONS
def test_what_a_silent_link_swallowed_is_sent_again(serve, peers, mosquitto, listen, version):
    link = peers.link(mosquitto.port)
    weir = serve(config=bridge(link.port, OUT, IN, version, 'keep_alive = "2s"'))
    wait_until_linked(weir)
    near, far = listen(weir.port, "down/#"), listen(mosquitto.port, "up/#")
    link.silent = True
    near.publish_all("up/t", [*numbers(50), "end"])
    far.publish_all("down/t", [*numbers(50), "end"])
    weir.wait_for_log("did not answer a ping")
    assert b"up/t" in link.swallowed
    link.silent = False
    assert payloads_before_end(far) == numbers(50)
    assert payloads_before_end(near) == numbers(50)


def test_what_was_in_flight_when_weir_was_killed_is_sent_again(serve, peers, mosquitto, connect, listen):
    link = peers.link(mosquitto.port)
    weir = serve(config=bridge(link.port, OUT, IN))
    wait_until_linked(weir)
    far, near = listen(mosquitto.port, "up/#"), connect(weir.port, "near", persistent=True)
    near.subscribe("down/#", 1)
    link.silent = True
    near.publish_all("up/t", [*numbers(100), "end"])
    wait_for(lambda: b"up/t" in link.swallowed)
    weir.kill()
    far.publish_all("down/t", [*numbers(100), "end"])
    link.silent = False
    weir.start()
    assert payloads_before_end(far) == numbers(100)
    assert payloads_before_end(connect(weir.port, "near", persistent=True)) == numbers(100)


def test_a_killed_far_side_gets_the_backlog_and_the_subscription_again(serve, peers, mosquitto, listen):
    link = peers.link(mosquitto.port)
    weir = serve(config=bridge(link.port, OUT, IN))
    wait_until_linked(weir)
    near = listen(weir.port, "down/#")
    mosquitto.kill()
    wait_for(lambda: not metric(weir, "connected"))
    link.silent = True
    near.publish_all("up/t", [*numbers(100), "end"])

    far = listen(mosquitto.start().port, "up/#")
    link.silent = False
    assert payloads_before_end(far) == numbers(100)
    wait_until_linked(weir)
    far.publish("down/t", "hello")
    assert near.payloads(1) == ["hello"]


@VERSIONS
def test_the_same_topics_both_ways_do_not_echo(serve, mosquitto, listen, version):
    weir = serve(config=bridge(mosquitto.port, 'out = ["#"]', 'in = ["#"]', version))
    wait_until_linked(weir)
    near, far = listen(weir.port, "#"), listen(mosquitto.port, "#")
    # Each message follows any echo of the one before it down the same link.
    for sender, payload in [(near, "1"), (far, "2"), (near, "3"), (far, "3"), (near, "4")]:
        sender.publish("t", payload)
        assert near.payloads(1) == far.payloads(1) == [payload]


def test_two_weirs_that_bridge_to_each_other_do_not_loop(serve, listen):
    port = free_port()
    first = serve(name="first", config=bridge(port, 'out = ["#"]'))
    second = serve(name="second", port=port, config=bridge(first.port, 'out = ["#"]'))
    near, far = listen(first.port, "#"), listen(second.port, "#")
    near.publish("t", "round")
    assert near.payloads(2) == ["round", "round"]
    near.publish("t", "end")
    assert payloads_before_end(far) == ["round"]


def test_prefixes_retain_flags_and_properties_cross(serve, mosquitto, connect, listen):
    weir = serve()
    connect(weir.port).publish("here/up/state", "from before", retain=True)
    weir.stop()
    far = listen(mosquitto.port, "site/up/#")
    far.publish("site/down/mode", "auto", retain=True)
    (weir.folder / "weir.toml").write_text(
        bridge(mosquitto.port, OUT, IN, 'local_prefix = "here/"', 'remote_prefix = "site/"'))
    near = listen(weir.start().port, "here/down/#")

    inward, outward = near.receive(), far.receive()
    assert (inward.topic, inward.payload, inward.retain) == ("here/down/mode", b"auto", True)
    assert (outward.topic, outward.payload, outward.retain) == ("site/up/state", b"from before", True)
    near.publish("up/not-prefixed", "stays here")
    near.publish("here/up/t", "x", ContentType="text/plain", MessageExpiryInterval=1000,
                 UserProperty=("k", "v"))
    properties = far.receive().properties
    assert properties.ContentType == "text/plain" and 800 < properties.MessageExpiryInterval <= 1000
    assert [name for name, _ in properties.UserProperty] == ["k", "weir-via"]

    weir.stop()
    connect(weir.start().port).publish("here/up/t", "end")
    assert payloads_before_end(far) == []


def test_a_topic_on_which_mosquitto_would_hang_up_does_not_block_the_rest(serve, mosquitto, connect, listen):
    far = listen(mosquitto.port, "up/#")
    weir = serve("rules.sql", config=bridge(mosquitto.port, OUT),
                 files={"rules.sql": "CREATE RULE r AS SELECT id FROM topic('in') INTO topic('up/{id}')"})
    connect(weir.port).publish_all("in", ['{"id": "a\x85"}', '{"id": "b"}'])
    assert far.receive().topic == "up/b"
    assert metric(weir, "refused_total") == 1


def test_tls_and_credentials_and_a_refused_topic(serve, peers, connect, tmp_path):
    cert, key = make_certificate(tmp_path, "hub", "DNS:localhost")
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwd", "site", "right"], check=True)
    (tmp_path / "acl").write_text("user site\ntopic up/ok\n")
    hub = peers.mosquitto(f"certfile {cert}\nkeyfile {key}\n"
                          f"password_file {tmp_path / 'passwd'}\nacl_file {tmp_path / 'acl'}").start()

    def start(host, password):
        settings = [OUT, f'ca = "{cert}"', 'username = "site"', 'password_file = "pw"']
        return serve(config=bridge(hub.port, *settings, scheme="mqtts", host=host), files={"pw": password})

    weir = start("127.0.0.1", "right\n")
    source = connect(weir.port)
    source.publish("up/forbidden")
    source.publish("up/ok")
    weir.wait_for_log("bridge b: .*subject name")
    weir.stop()
    weir = start("localhost", "wrong\n")
    weir.wait_for_log("bridge b: .*refused the connection")
    weir.stop()
    weir = start("localhost", "right\n")
    wait_for(lambda: metric(weir, "sent_total") == 1)
    assert metric(weir, "refused_total") == 1
    assert "'up/forbidden'" in weir.log()


def test_another_weir_is_told_arrival_times_and_gets_heartbeats_only_after_the_backlog(serve, peers, listen):
    hub = serve(name="hub")
    link = peers.link(hub.port)
    link.silent = True
    site = serve(name="site", config=bridge(link.port, OUT))
    source = listen(site.port, "nothing")
    before = time.time() * 1e6
    source.publish_all("up/t", numbers(200))
    after = time.time() * 1e6
    far = listen(hub.port, "up/#")
    far.subscribe("$weir-link/heartbeat")
    link.silent = False

    messages = [far.receive() for _ in range(202)]
    assert [each.topic for each in messages] == ["up/t"] * 200 + ["$weir-link/heartbeat"] * 2
    stamps = [dict(each.properties.UserProperty) for each in messages]
    arrivals = [int(stamp["weir-arrival"]) for stamp in stamps]
    assert len({stamp["weir-link"] for stamp in stamps}) == 1
    assert arrivals == sorted(arrivals) and before <= arrivals[0] and arrivals[199] <= after <= arrivals[200]


def test_a_backlog_outlasts_a_start_without_its_bridge(serve, peers, connect, listen):
    far_side = peers.mosquitto()
    weir = serve(config=bridge(far_side.port, OUT))
    connect(weir.port).publish("up/t", "kept")
    weir.stop()
    weir = serve()
    assert "1 queued messages" in weir.log()
    connect(weir.port).publish("up/t", "not collected")
    weir.stop()

    far = listen(far_side.start().port, "#")
    connect(serve(config=bridge(far_side.port, OUT)).port).publish("up/t", "end")
    assert payloads_before_end(far) == ["kept"]
