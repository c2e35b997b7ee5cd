"""weir pub, sub, record, replay and passwd, against Mosquitto and Paho."""

import json
import os
import signal
import subprocess
import time

import pytest
from paho.mqtt.subscribeoptions import SubscribeOptions

from harness import PATIENCE, WEIR, free_port, wait_for
from peers import make_certificate

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def weir(*arguments, stdin=b"", status=0):
    done = subprocess.run([WEIR, *map(str, arguments)], input=stdin, timeout=PATIENCE, **PIPES)
    assert done.returncode == status, done.stderr
    return (done.stdout if status == 0 else done.stderr).decode()


@pytest.mark.parametrize("version", ["5", "311"])
@pytest.mark.parametrize("qos", [0, 1, 2])
def test_lines_go_from_pub_to_sub_in_order(peers, mosquitto, version, qos):
    common = ["-h", "localhost", "-p", mosquitto.port, "-V", version, "-q", qos, "-t", "a/b"]
    sub = peers.process(WEIR, "sub", *common, "-C", 500, "-F", "%t %q %p", **PIPES)
    mosquitto.wait_for_subscriptions()
    weir("pub", *common, "-l", stdin="\n".join(map(str, range(500))).encode())
    printed = sub.communicate(timeout=PATIENCE)[0].decode()
    assert printed.splitlines() == [f"a/b {qos} {n}" for n in range(500)]
    assert sub.returncode == 0


def test_every_source_of_a_payload_reaches_paho_unchanged(connect, mosquitto, tmp_path):
    listener = connect(mosquitto.port)
    listener.subscribe("t", 1)
    big = os.urandom(3 << 20)
    (tmp_path / "big").write_bytes(big)
    for source in (["-m", "[1,2]"], ["-m", ""], ["-n"], ["-s"], ["-f", tmp_path / "big"]):
        weir("pub", "--mqtt", f"127.0.0.1:{mosquitto.port}", "-t", "t", "-q", 1, *source, stdin=b"a\n\0b")
    assert [listener.receive().payload for _ in range(5)] == [b"[1,2]", b"", b"", b"a\n\0b", big]


def test_a_kept_session_loses_nothing_past_the_count(connect, mosquitto):
    session = ["sub", "-p", mosquitto.port, "-t", "t", "-q", 1, "-c", "-i", "keeper"]
    assert weir(*session, "-W", 0.1) == ""
    connect(mosquitto.port).publish_all("t", ["1", "2", "3"])
    assert weir(*session, "-C", 1, "-v") == "t 1\n"
    assert weir(*session, "-C", 2) == "2\n3\n"
    assert "timed out after 0 of 1" in weir(*session, "-C", 1, "-W", 0.1, status=1)


def test_an_idle_subscriber_keeps_its_connection_and_reports_its_end(peers, mosquitto):
    sub = peers.process(WEIR, "sub", "-p", mosquitto.port, "-t", "t", "-k", 2, **PIPES)
    wait_for(lambda: "PINGREQ" in mosquitto.log.read_text())
    mosquitto.kill()
    assert b"connection" in sub.communicate(timeout=PATIENCE)[1]
    assert sub.returncode == 1


def test_tls_checks_the_certificate_and_the_host_name(peers, tmp_path):
    cert, key = make_certificate(tmp_path, "broker", "DNS:localhost")
    mine, my_key = make_certificate(tmp_path, "client", "DNS:client")
    mosquitto = peers.mosquitto(f"allow_anonymous true\ncertfile {cert}\nkeyfile {key}\n"
                                f"cafile {mine}\nrequire_certificate true").start()
    pub = ["pub", "-p", mosquitto.port, "-t", "t", "-q", 1, "-r", "-s"]
    identity = ["--cert", mine, "--key", my_key]
    payload = "x" * (5 << 20)
    weir(*pub, *identity, "-h", "localhost", "--cafile", cert, stdin=payload.encode())
    assert weir("sub", "--mqtt", f"mqtts://localhost:{mosquitto.port}", "--cafile", cert, *identity,
                "-t", "t", "-C", 1, "-N") == payload
    assert "subject name" in weir(*pub, *identity, "-h", "127.0.0.1", "--cafile", cert, status=1)
    assert "certificate problem" in weir(*pub, *identity, "-h", "localhost", "--cafile", mine, status=1)
    assert "cannot connect" in weir(*pub, "-h", "localhost", "--cafile", cert, status=1)


def test_mosquitto_accepts_what_passwd_wrote_and_refusals_are_named(peers, tmp_path):
    passwords, acl = tmp_path / "passwd", tmp_path / "acl"
    weir("passwd", passwords, "alice", stdin=b"first\n")
    subprocess.run(["mosquitto_passwd", "-b", passwords, "bob", "his"], check=True)
    weir("passwd", "-b", passwords, "alice", "second")
    weir("passwd", passwords, "carol", "hers")
    weir("passwd", "-D", passwords, "carol")
    assert "already has users" in weir("passwd", "-c", passwords, "dave", "x", status=2)
    assert passwords.stat().st_mode & 0o777 == 0o600
    acl.write_text("pattern write %u/#\n")
    mosquitto = peers.mosquitto(f"password_file {passwords}\nacl_file {acl}").start()

    def publish(user, password, topic, status):
        return weir("pub", "-p", mosquitto.port, "-u", user, "-P", password, "-t", topic, "-n", "-q", 1,
                    status=status)

    publish("alice", "second", "alice/t", 0)
    publish("bob", "his", "bob/t", 0)
    assert "refused the connection" in publish("alice", "first", "alice/t", 1)
    assert "refused the connection" in publish("carol", "hers", "carol/t", 1)
    assert "refused a message" in publish("alice", "second", "bob/t", 1)


def test_a_recording_replays_as_it_was(peers, connect, mosquitto, tmp_path):
    capture = tmp_path / "capture.jsonl"
    source = connect(mosquitto.port)
    source.publish("plant/stored", "old", retain=True)
    record = peers.process(WEIR, "record", "-p", mosquitto.port, capture)
    mosquitto.wait_for_subscriptions()
    source.publish("plant/live", '{"a": "\u00e9"}', retain=True, qos=2)
    source.publish("plant/raw", b"\xff\x00", qos=0)
    wait_for(lambda: capture.read_text().count("\n") == 3)
    record.send_signal(signal.SIGINT)
    assert record.wait(PATIENCE) == 0
    assert "--append" in weir("record", "-p", mosquitto.port, capture, status=2)

    other = peers.mosquitto().start()
    listener = connect(other.port)
    listener.subscribe("#", options=SubscribeOptions(qos=2, retainAsPublished=True))
    weir("replay", capture, "-p", other.port, "--speed", 0)
    received = [listener.receive() for _ in range(3)]
    assert {(each.topic, each.payload, each.qos, each.retain) for each in received} == {
        ("plant/stored", b"old", 1, True),
        ("plant/live", '{"a": "\u00e9"}'.encode(), 2, False),
        ("plant/raw", b"\xff\x00", 0, False)}


def test_replay_keeps_the_pace_and_goes_on_past_a_bad_line(connect, mosquitto):
    listener = connect(mosquitto.port)
    listener.subscribe("#")
    lines = [json.dumps({"tst": 100, "topic": "t", "payload": "first"}), "not json",
             json.dumps({"tst": 101, "topic": "a/#", "payload": "bad topic"}),
             json.dumps({"tst": 130, "topic": "t", "payload": "last"})]
    started = time.monotonic()
    errors = weir("replay", "-", "-p", mosquitto.port, "--speed", 100, stdin="\n".join(lines).encode(),
                  status=1)
    assert time.monotonic() - started >= 0.3
    assert "line 2" in errors and "line 3" in errors
    assert listener.payloads(2) == ["first", "last"]


@pytest.mark.parametrize("arguments, words", [
    (["pub", "-t", "a/#", "-n"], "no '+' or '#'"),
    (["pub", "-t", "a"], "exactly one of"),
    (["pub", "-t", "a", "-n", "-q", 3], "QoS"),
    (["pub", "-t", "a", "-f", "missing"], "'missing'"),
    (["sub", "-t", "a#"], "not a topic filter"),
    (["sub", "-t", "a", "-c"], "needs a client identifier"),
    (["sub", "-t", "a", "-F", "%z"], "'%z'"),
    (["record", "--data", "d"], "not both"),
    (["replay", "missing"], "missing"),
])
def test_bad_usage_is_named_before_connecting(arguments, words):
    assert words in weir(*arguments, "-p", free_port(), status=2)


def test_an_absent_broker_is_named():
    port = free_port()
    assert f"cannot connect to mqtt://127.0.0.1:{port}" in weir("pub", "-p", port, "-t", "a", "-n", status=1)
