"""A client that misbehaves costs only itself."""
import contextlib
import random
import socket

import pytest

from harness import wait_for
from raw_mqtt import Raw, connect_packet, packet, publish_packet, text


@pytest.mark.parametrize("sent, reason", [
    (b"\x30\xff\xff\xff\xff\x01", 0x81),
    (packet(0x30, b"\0\x09a"), 0x81),
    (publish_packet(b"a/+", b""), 0x90),
    (b"\x30\xff\xff\xff\x7f" + b"x" * 300_000, 0x95),
    (connect_packet(), 0x82),
    (packet(0x30, text(b"a") + b"\3\x23\0\0"), 0x94),
    (packet(0x82, b"\0\1\0" + text(b"$share/g/a") + b"\4"), 0x82),
    (publish_packet(b"a/b\r", b""), 0x81),
    (publish_packet("a/\U0001ffff".encode(), b""), 0x81),
    (packet(0x30, text(b"a") + b"\x08\x26" + text(b"k") + text("\x85".encode())), 0x81),
], ids=["length", "cut short", "wildcard", "too large", "second connect", "alias", "no local share",
        "control character", "non-character", "control character in a property"])
def test_a_bad_packet_closes_that_connection_with_its_reason(server, sent, reason):
    bystander, offender = Raw(server.port), Raw(server.port, b"offender")
    offender.send(sent)
    assert offender.read() == (0xe0, bytes([reason]))
    assert offender.read() is None
    assert bystander.publish(b"t", b"") == 0
    server.wait_for_log("disconnected 'offender'")


def test_a_will_with_a_control_character_is_refused(server):
    client = Raw(server.port, None)
    client.send(packet(0x10, text(b"MQTT") + b"\5\6\0\0\0" + text(b"c") + b"\0" + text(b"a\n") + text(b"")))
    assert client.read()[1][1] == 0x81


def test_other_unicode_and_binary_correlation_data_are_taken(server, connect):
    client = connect(server.port)
    client.subscribe("#", 1)
    client.publish("caf\xe9/\xa0\ufffd\U0001f321", "taken", CorrelationData=b"\0\n\xff")
    assert client.payloads(1) == ["taken"]


def test_damaged_conversations_leave_the_server_serving(server):
    chance = random.Random(11)
    conversation = b"".join([
        connect_packet(b"c"), packet(0x82, b"\0\1\2\x0b\1" + text(b"a/#") + b"\2"),
        packet(0x35, text(b"a/b") + b"\0\2\x08\x23\0\1\2\0\0\0\x09hello"), packet(0x62, b"\0\2"),
        packet(0x50, b"\0\1"), packet(0xa2, b"\0\3\0" + text(b"a/#")), packet(0xe0, b"\4")])
    for _ in range(500):
        damaged = bytearray(conversation)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 1, 255, chance.randrange(256)])
        with contextlib.closing(Raw(server.port, None)) as client:
            client.send(damaged)
            client.socket.shutdown(socket.SHUT_WR)
            client.stream.read()
    assert Raw(server.port).publish(b"t", b"") == 0
    assert server.metric("weir_protocol_errors_total") > 100
    assert len(server.log().splitlines()) < 700


def test_an_identifier_cannot_forge_a_line_in_the_log(server):
    Raw(server.port, b"x\nerror: forged")
    server.wait_for_log(r"'x\\x0aerror: forged'")


def test_one_that_never_finishes_connecting_is_closed(serve):
    server = serve(config='[limits]\nconnect_timeout = "200ms"')
    client = Raw(server.port, None)
    client.send(connect_packet()[:-1])
    assert client.read() is None
    server.wait_for_log("did not finish connecting")


def test_one_that_falls_silent_is_closed(server):
    assert Raw(server.port, keep_alive=1).read() == (0xe0, b"\x8d")


def test_connections_stop_at_their_limit(serve):
    server = serve(config="[limits]\nconnections = 2")
    admitted = [Raw(server.port), Raw(server.port)]
    assert Raw(server.port, None).read() is None
    admitted[0].close()
    server.wait_for_log("is gone")
    assert Raw(server.port).publish(b"t", b"") == 0


def test_one_that_stops_reading_spills_to_disk_and_then_gets_everything(serve):
    server = serve(config='[limits]\nqueue_memory = "256KiB"')
    slow, publisher = Raw(server.port), Raw(server.port)
    slow.subscribe(b"t", 1)
    payloads = [(b"%d" % i).ljust(40_000) for i in range(600)]
    assert {publisher.publish(b"t", payload) for payload in payloads} == {0}
    assert server.metric("weir_messages_spilled_total") > 0
    assert server.metric("weir_queue_memory_bytes") < 400_000
    assert [slow.read()[1][6:] for _ in payloads] == payloads


def test_one_that_floods_without_reading_is_made_to_wait_and_then_closed(serve):
    server = serve(config='[limits]\nwrite_timeout = "1s"')
    client = Raw(server.port, b"deaf")
    with contextlib.suppress(ConnectionError):
        for _ in range(2000):
            client.send(b"\xc0\0" * 50_000)
    server.wait_for_log("'deaf'.*stopped reading")
    assert server.metric("weir_bytes_sent_total") < 30e6


def test_clients_on_different_event_loops_hear_each_other(serve):
    server = serve("--threads", 3)
    crowd = [Raw(server.port) for _ in range(600)]
    for client in crowd[::50]:
        client.subscribe(b"t", 0)
    for publisher in (crowd[1], crowd[301], crowd[599]):
        assert publisher.publish(b"t", b"hello") == 0
        assert {client.read()[1] for client in crowd[::50]} == {b"\0\1t\0hello"}
    for client in crowd[1:]:
        client.close()
    wait_for(lambda: server.metric("weir_clients_connected") == 1)
    assert server.stop() == 0
    assert crowd[0].read() == (0xe0, b"\x8b")
