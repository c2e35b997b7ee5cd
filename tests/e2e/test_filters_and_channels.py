"""Content filters and channels in a real server, with Paho, Mosquitto and Weir's own commands."""

import json
import socket
import subprocess
import time

import pytest
from paho.mqtt.packettypes import PacketTypes

from harness import PATIENCE, WEIR, properties, wait_for
from raw_mqtt import Raw, packet, text

TRIPS = '[[channel]]\nname = "trips"\ntopics = ["trip/#"]\ndeadline = "20ms"\n'


def weir(*words, **options):
    return subprocess.run([WEIR, *map(str, words)], capture_output=True, text=True, timeout=PATIENCE,
                          **options)


def where(condition):
    return {"properties": properties(PacketTypes.SUBSCRIBE, UserProperty=("where", condition))}


def channels(server):
    return {each["name"]: each for each in json.loads(server.http("/api/v1/channels"))}


def bridge(port, *settings):
    return "\n".join(["[[bridge]]", 'name = "b"', f'url = "mqtt://127.0.0.1:{port}"',
                      'max_backoff = "100ms"', *settings, ""])


def add_heavy_filters(port, topic):
    """No index helps with these, and no message passes them."""
    owner = Raw(port)
    filters = [text(f"$where/value * value = -{n + 1}/{topic}".encode()) + b"\0" for n in range(3000)]
    owner.send(packet(0x82, b"\0\1\0" + b"".join(filters)))
    assert owner.read() == (0x90, b"\0\1\0" + bytes(3000))
    return owner


def test_the_property_filters_a_persistent_session_across_a_kill(server, connect):
    client = connect(server.port, "keeper", persistent=True)
    assert client.subscribe("plant/#", 1, **where("temp / 2 > 15 AND state = 'on'")) == 1
    client.close()
    server.kill()
    server.start()
    readings = ['{"temp":31,"state":"on"}', '{"temp":31}', "hot", '{"temp":"40","state":"on"}']
    connect(server.port).publish_all("plant/1", readings)
    assert connect(server.port, "keeper", persistent=True).payloads(2) == [readings[0], readings[3]]


def test_mosquitto_sub_and_weir_sub_filter_retained_messages(server, connect):
    source = connect(server.port)
    for n in range(5):
        source.publish(f"t/{n}", str(n), retain=True)
    common = ["-h", "127.0.0.1", "-p", str(server.port), "-C", "2"]
    theirs = subprocess.run(["mosquitto_sub", *common, "-V", "311", "-t", "$where/value %25 2 = 1/t/#"],
                            capture_output=True, text=True, timeout=PATIENCE)
    assert theirs.stdout.split() == ["1", "3"]
    assert weir("sub", *common, "-t", "t/+", "--where", "value / 2 + 1 > 2").stdout.split() == ["3", "4"]
    refused = weir("sub", *common, "-t", "t/+", "--where", "value >")
    assert refused.returncode == 2 and "--where" in refused.stderr


def test_a_bad_filter_is_refused_with_its_reason(server):
    client = Raw(server.port)
    client.send(packet(0x82, b"\0\1\0" + text(b"$where/lenght(a) > 1/t") + b"\0" + text(b"t") + b"\1"))
    first, body = client.read()
    assert (first, body[-2:]) == (0x90, b"\x8f\x01")
    assert b"lenght" in body and b"length" in body


def test_a_filter_does_not_reveal_what_the_acl_hides(serve, connect):
    acl = "topic write #\ntopic read open/#\n"
    server = serve(config='[auth]\nacl_file = "acl"\n', files={"acl": acl})
    source, client = connect(server.port), connect(server.port)
    source.publish("secret/kept", "1", retain=True)
    client.subscribe("$where/value > 0/#")
    client.subscribe("$share/g/$where/value > 0/secret/#")
    source.publish("secret/live", "2")
    source.publish("open/live", "3")
    assert client.payloads(1) == ["3"]


def test_conditions_do_not_run_on_what_the_acl_hides(serve, connect):
    acl = "topic write #\ntopic read open\n"
    server = serve(config='[auth]\nacl_file = "acl"\n', files={"acl": acl})
    owners = [add_heavy_filters(server.port, topic) for topic in ("open", "secret")]
    source = connect(server.port)
    source.publish_all("secret", map(str, range(50)))
    assert channels(server)["default"]["scheduled"] == 0
    source.publish_all("open", map(str, range(50)))
    assert channels(server)["default"]["scheduled"] > 0
    for owner in owners:
        owner.close()


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_heavy_matching_on_threads_is_exact_and_ordered_while_filters_change(serve, connect, qos):
    server = serve("--threads", 3)
    owner = add_heavy_filters(server.port, "t")
    client, source, fickle = connect(server.port), connect(server.port), connect(server.port)
    client.subscribe("t", qos, **where("value % 3 = 0"))
    for n in range(300):
        source.paho.publish("t", str(n), qos)
        if n % 10 == 0:
            fickle.subscribe("t", 0, **where(f"other = {n}"))
    assert client.payloads(100) == [str(n) for n in range(0, 300, 3)]
    assert channels(server)["default"]["scheduled"] > 0
    owner.close()


def test_a_will_is_not_lost_behind_matching_when_the_server_stops(server, connect):
    owner = add_heavy_filters(server.port, "t")
    mortal = connect(server.port, prepare=lambda paho: paho.will_set("t", "gone", 1, True))
    mortal.publish_all("t", ["5"] * 8000, qos=0)
    wait_for(lambda: channels(server)["default"]["scheduled"] > 0, "a job")
    assert server.stop() == 0
    owner.close()
    (client := connect(server.start().port)).subscribe("t", 1)
    assert client.payloads(1) == ["gone"]


def test_a_bridge_filters_both_ways(serve, connect):
    hub = serve(name="hub")
    edge = serve(config=bridge(hub.port, 'out = ["$where/value > 5/up/#"]', 'remote_prefix = "site/"',
                               'in = ["$where/value < 5/down/#"]'))
    wait_for(lambda: edge.metric('weir_bridge_connected{bridge="b"}'))
    far, near = connect(hub.port), connect(edge.port)
    far.subscribe("site/up/#")
    near.subscribe("down/#")
    near.publish_all("up/t", ["1", "9"])
    far.publish_all("site/down/t", ["9", "1"])
    assert (far.payloads(1), near.payloads(1)) == (["9"], ["1"])


def test_a_bridge_sends_urgent_messages_ahead_of_its_backlog(serve, peers, mosquitto, connect):
    link = peers.link(mosquitto.port)
    link.silent = True
    edge = serve(config=TRIPS + bridge(link.port, 'out = ["bulk", "trip/#"]'))
    source, far = connect(edge.port), connect(mosquitto.port)
    far.subscribe("#", 1)
    backlog = [str(n) for n in range(3000)]
    source.publish_all("bulk", backlog)
    source.publish("trip/1", "trip")
    link.silent = False
    assert far.payloads(3001) == ["trip", *backlog]


def test_overtaking_on_a_bridge_does_not_make_its_backlog_late(serve, peers, connect):
    rule = ("CREATE RULE r AS SELECT count(*) AS n FROM topic('+/t') GROUP BY tumble('10ms') "
            "INTO topic('counts', qos => 1);")
    hub = serve("r.sql", name="hub", files={"r.sql": rule})
    link = peers.link(hub.port)
    link.silent = True
    edge = serve(config=TRIPS + bridge(link.port, 'out = ["+/t"]'))
    source, far = connect(edge.port), connect(hub.port)
    far.subscribe("counts", 1)
    source.publish_all("bulk/t", ["1"] * 2000)
    source.publish("trip/t", "1")
    link.silent = False
    wait_for(lambda: edge.metric('weir_bridge_sent_total{bridge="b"}') == 2001)
    counted = 0
    while counted < 2001:
        assert json.loads(hub.http("/api/v1/rules/r"))["rejected"]["late"] == 0
        counted += json.loads(far.receive().payload)["n"]
    assert counted == 2001


def test_latency_runs_until_the_socket_has_taken_the_message(serve):
    server = serve(config=TRIPS)
    reader, source = Raw(server.port), Raw(server.port)
    reader.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    reader.subscribe(b"trip/#", 0)
    assert source.publish(b"trip/1", bytes(900_000)) == 0
    time.sleep(0.3)
    assert channels(server)["trips"]["delivered"] == 0
    assert len(reader.read()[1]) > 900_000
    wait_for(lambda: channels(server)["trips"]["delivered"] == 1)
    assert channels(server)["trips"]["late"] == 1
    assert server.metric('weir_channel_latency_seconds_sum{channel="trips"}') >= 0.3
    reader.close()
    source.close()


def test_channels_reload_and_are_reported(serve, connect):
    server = serve()
    client = connect(server.port)
    client.subscribe("#")
    (server.folder / "weir.toml").write_text(TRIPS)
    assert server.reload()
    assert [channels(server)["trips"][key] for key in ("p50", "p99")] == [None, None]
    client.publish_all("trip/1", ["a", "b"])
    assert client.payloads(2) == ["a", "b"]
    wait_for(lambda: channels(server)["trips"]["delivered"] == 2)
    trips = channels(server)["trips"]
    assert (trips["deadline"], trips["delivered"]) == ("20ms", 2)
    assert server.metric('weir_channel_latency_seconds_bucket{channel="trips",le="+Inf"}') == 2
    assert server.metric('weir_channel_refused_total{channel="trips"}') == 0
    assert json.loads(weir("status", "--data", server.data, "--json").stdout)["channels"][1] == trips
    assert "trips" in weir("status", "--data", server.data).stdout


@pytest.mark.parametrize("config, complaint", [
    (TRIPS + TRIPS, "already a channel called 'trips'"),
    (TRIPS.replace("trips", "default"), "already a channel called 'default'"),
    (TRIPS.replace("trip/#", "a/#/b"), "not a plain topic filter"),
    (TRIPS.replace('"20ms"', '"soon"'), "deadline"),
    (TRIPS + 'overflow = "newest"', "overflow"),
    ('[[channel]]\nname = "x"', "topics"),
    (bridge(1, 'out = ["$where/nosuch(a)/t"]'), "nosuch"),
])
def test_a_bad_configuration_names_its_mistake(tmp_path, config, complaint):
    (tmp_path / "weir.toml").write_text(config)
    done = weir("serve", "-c", "weir.toml", "--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0", cwd=tmp_path)
    assert done.returncode == 2 and complaint in done.stderr


def test_simulate_compares_four_policies():
    rows = [json.loads(line) for line in weir("simulate", "deadlines").stdout.splitlines()]
    failures = {row["policy"]: row["failure_rate"] for row in rows if row["channel"] == "trips"}
    assert list(failures) == ["first-come", "dispatch-alone", "scheduling-alone", "weir"]
    assert failures["weir"] < 0.01 < failures["first-come"]
    for flags in (["--channel", "a/fast/1ms"], ["--channel", "a/1/1s"], ["--cores", "0"]):
        assert weir("simulate", "deadlines", *flags).returncode == 2
