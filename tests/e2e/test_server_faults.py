"""Faults that were once in the server: what one part's trouble must not do to the others."""
import json
import os
import signal
import socket

import pytest

from harness import wait_for
from rules import refusal, rows, send, sql, weir

TABLES = """
CREATE TABLE by_level AS SELECT device AS id, room FROM topic('info/{device}') KEY id;
CREATE STREAM housed AS SELECT id, room FROM topic('info/+') WHERE room IS NOT NULL;
CREATE TABLE by_field AS SELECT id, room FROM housed KEY id;
CREATE RULE lookup AS
  SELECT a.id AS by_level, b.id AS by_field FROM topic('ask') AS q
  LEFT JOIN by_level AS a ON a.id = q.id LEFT JOIN by_field AS b ON b.id = q.id
  INTO topic('answer', qos => 1);
"""


def test_an_empty_retained_message_deletes_a_tables_key(serve, connect):
    server = serve("rules.sql", files={"rules.sql": TABLES})

    def tables_with(device):
        asker = connect(server.port)
        asker.subscribe("answer", 1)
        send(asker, "ask", {"id": device})
        return [table for table, found in rows(asker, 1)[0].items() if found]

    client = connect(server.port)
    for device in "abcd":
        send(client, f"info/{device}", {"id": device, "room": 1}, retain=True)
    client.publish("info/d", "")
    for device, stop in zip("abc", [server.stop, server.kill, server.stop]):
        assert tables_with(device) == ["by_level", "by_field"]
        connect(server.port).publish(f"info/{device}", "", retain=True)
        assert tables_with(device) == []
        stop()
        server.start()
        assert tables_with(device) == []
    assert tables_with("d") == ["by_level", "by_field"]


def test_a_capture_deletes_the_key_too_and_streams_still_see_the_message(tmp_path):
    messages = [("info/a", '{"id": "a", "room": 1}', 1), ("info/b", '{"id": "b", "room": 2}', 1),
                ("info/a", "", 1)]
    (tmp_path / "capture").write_text("".join(
        json.dumps({"tst": 1_700_000_000, "topic": topic, "payload": payload, "retain": retain}) + "\n"
        for topic, payload, retain in messages))
    printed = weir("run", TABLES + "SELECT topic FROM topic('info/+'); SELECT * FROM by_field",
                   "--replay", tmp_path / "capture").stdout
    found = [json.loads(line) for line in printed.splitlines()]
    assert found == [{"topic": "info/a"}, {"id": "b", "room": 2}]


def test_metrics_are_served_while_the_rules_thread_is_stuck(serve):
    server = serve("rules.sql", files={"rules.sql": TABLES})
    assert server.metric("weir_rule_metrics_age_seconds") == 0
    # The thread reads the secrets, and a pipe with no writer keeps it there.
    os.mkfifo(pipe := server.folder / "pipe")
    (server.folder / "weir.toml").write_text('[secrets]\nslow = { file = "pipe" }')
    server.process.send_signal(signal.SIGHUP)
    try:
        wait_for(lambda: server.metric("weir_rule_metrics_age_seconds") > 1, "figures that age")
        assert server.metric("weir_rules") == 1 and server.http("/healthz") == "ok\n"
    finally:
        pipe.write_text("secret")
    wait_for(lambda: server.metric("weir_rule_metrics_age_seconds") == 0, "fresh figures")


@pytest.mark.parametrize("broken", ["CREATE RULE", "CREATE RULE r AS SELECT 1 FROM nowhere INTO topic('x')"])
def test_a_broken_rule_file_calls_off_the_whole_reload(serve, connect, broken):
    server = serve("rules.sql", files={"rules.sql": TABLES})
    (server.folder / "exports").mkdir()
    config = '[limits]\nrefused_filters = ["#"]\n[allow]\nfolders = ["exports"]'
    (server.folder / "weir.toml").write_text(config)
    export = "CREATE RULE export AS SELECT 1 AS n FROM topic('x') INTO file('exports/a.jsonl')"
    (server.folder / "rules.sql").write_text(broken)
    assert not server.reload()
    assert connect(server.port).subscribe("#") == 0
    assert "allow" in refusal(server, export)
    assert server.metric("weir_rules") == 1

    (server.folder / "rules.sql").write_text(TABLES)
    assert server.reload()
    assert connect(server.port).subscribe("#") >= 0x80
    sql(server, export)


def test_subscriptions_have_a_limit_in_total(serve, connect):
    server = serve(config='[limits]\nsubscriptions_size = "6KiB"')
    own = server.metric("weir_subscription_bytes")
    clients = [connect(server.port) for _ in range(4)]
    codes = [client.subscribe("level/" * 8) for client in clients]
    assert codes == [0, 0, 0, 0x97]
    assert clients[0].subscribe("level/" * 8, 1) == 1
    for client in clients[:3]:
        client.close()
    wait_for(lambda: server.metric("weir_subscription_bytes") == own, "the room to come back")
    assert clients[3].subscribe("level/" * 8) == 0


def test_wills_have_a_limit_in_total(serve, connect):
    server = serve(config='[limits]\nwills_size = "25KiB"')

    def with_will(name):
        return connect(server.port, name, prepare=lambda paho: paho.will_set("gone", "x" * 10_000))

    clients = [with_will(name) for name in "abca"]
    assert [client.code for client in clients] == [0, 0, 0x97, 0]
    assert connect(server.port).code == 0
    clients[1].close()
    wait_for(lambda: server.metric("weir_will_bytes") < 11_000, "the room to come back")
    assert with_will("c").code == 0


def test_partly_received_packets_have_a_limit_in_total(serve, connect):
    server = serve(config='[limits]\ninput_size = "1MiB"')

    def begin_publish(sent):
        peer = socket.create_connection(("127.0.0.1", server.port))
        peer.sendall(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0")
        assert peer.recv(4) == b"\x20\2\0\0"
        peer.sendall(b"\x30\x80\x80\x80\x01\0\1t" + bytes(sent))  # Of 2 MiB.
        return peer

    with begin_publish(700_000) as largest, begin_publish(100_000):
        wait_for(lambda: server.metric("weir_input_bytes") > 800_000, "both")
        with begin_publish(300_000):
            server.wait_for_log("partly received packets are at their limit")
            assert largest.recv(1) == b""
            wait_for(lambda: 400_000 < server.metric("weir_input_bytes") < 401_000, "the others to stay")
    wait_for(lambda: server.metric("weir_input_bytes") == 0, "the room to come back")
    connect(server.port).publish("t", "x" * (2 << 20))
    assert server.metric("weir_input_evictions_total") == 1
