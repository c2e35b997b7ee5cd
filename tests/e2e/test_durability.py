"""What the data folder keeps through kill -9, a full disk and damage."""
import contextlib
import itertools
import resource
import sqlite3
import subprocess
import urllib.error

import pytest

from harness import PATIENCE, wait_for
from raw_mqtt import Raw, publish_packet

QUOTA_EXCEEDED = 0x97


def leave_offline_session(server, connect, qos=1):
    client = connect(server.port, "pump", persistent=True)
    client.subscribe("valve/#", qos)
    client.close()


def resume(server, connect):
    client = connect(server.port, "pump", persistent=True)
    assert client.session_present
    return client


def refused_start(server):
    done = subprocess.run(server.command(), cwd=server.folder, capture_output=True, text=True,
                          timeout=PATIENCE)
    assert done.returncode == 1
    return done.stderr


def publish_until_refused(publisher):
    """Returns the payloads that were acknowledged."""
    accepted = []
    for number in itertools.count():
        payload = str(number).ljust(50_000, ".")
        reason = publisher.publish(b"valve/1", payload.encode())
        if reason != 0:
            assert reason == QUOTA_EXCEEDED and accepted
            return accepted
        accepted.append(payload)
        assert number < 1000


def test_an_offline_session_gets_every_acknowledged_message_after_kill_9(server, connect):
    leave_offline_session(server, connect)
    publisher = Raw(server.port)
    for start in range(0, 20_000, 1000):
        numbers = range(start, start + 1000)
        publisher.send(b"".join(publish_packet(b"valve/1", b"%d" % i, i + 1) for i in numbers))
        assert [publisher.read_reason() for _ in range(1000)] == [0] * 1000
    server.kill()
    assert resume(server.start(), connect).payloads(20_000) == [str(i) for i in range(20_000)]


def test_qos_2_and_retained_messages_survive_a_torn_write(server, connect):
    leave_offline_session(server, connect, 2)
    connect(server.port).publish_all("valve/1", "abc", qos=2, retain=True)
    server.kill()
    with open(server.data / "weir.db-wal", "ab") as log:
        log.write(b"\x5a" * 6000)
    assert resume(server.start(), connect).payloads(3) == list("abc")
    fresh = connect(server.port)
    fresh.subscribe("valve/1")
    assert fresh.payloads(1) == ["c"]


def test_a_clean_stop_does_not_repeat_what_was_delivered(server, connect):
    client = connect(server.port, "pump", persistent=True)
    client.subscribe("valve/#", 1)
    client.publish("valve/1", "before")
    assert client.payloads(1) == ["before"]
    client.close()
    server.wait_for_log("'pump' .* disconnected")
    assert server.stop() == 0
    connect(server.start().port).publish("valve/1", "after")
    assert resume(server, connect).payloads(1) == ["after"]


def test_a_disk_that_refuses_writes_loses_nothing_and_recovers(server, connect):
    leave_offline_session(server, connect)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    publisher = Raw(server.port)
    accepted = publish_until_refused(publisher)
    server.wait_for_log("cannot write to the store")
    assert publisher.publish(b"elsewhere", b"needs no disk") == 0
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: publisher.publish(b"valve/1", b"recovered") == 0)
    server.kill()
    client = resume(server.start(), connect)
    assert client.payloads(len(accepted)) == accepted
    wait_for(lambda: client.payloads(1) == ["recovered"])


def test_the_size_limit_refuses_until_a_queue_drains(serve, connect):
    server = serve(config='[limits]\ndata_size = "1MiB"')
    leave_offline_session(server, connect)
    publisher = Raw(server.port)
    accepted = publish_until_refused(publisher)
    with pytest.raises(urllib.error.HTTPError, match="503"):
        server.http("/healthz")
    client = resume(server, connect)
    assert client.payloads(len(accepted)) == accepted
    wait_for(lambda: publisher.publish(b"valve/1", b"recovered") == 0)
    assert client.payloads(1) == ["recovered"]


def test_an_older_client_that_waits_for_room_can_make_it_by_draining_its_own_queue(serve, connect):
    server = serve(config='[limits]\ndata_size = "1MiB"\nqueue_memory = "100KiB"')
    leave_offline_session(server, connect)
    accepted = publish_until_refused(Raw(server.port))

    def publish_before_any_acknowledgement(paho):
        for payload in ("first", "second"):
            paho.publish("valve/2", payload, 1)

    client = connect(server.port, "pump", version=4, persistent=True,
                     prepare=publish_before_any_acknowledgement)
    assert client.payloads(len(accepted) + 2) == [*accepted, "first", "second"]
    assert "have to wait: the store is full" in server.log()


def test_a_clean_start_is_on_disk_before_it_is_confirmed(server, connect):
    leave_offline_session(server, connect)
    Raw(server.port, b"pump")
    server.kill()
    assert not connect(server.start().port, "pump", persistent=True).session_present


def test_a_message_too_large_for_its_subscriber_is_logged(server, connect):
    client = connect(server.port, "small", MaximumPacketSize=100)
    client.subscribe("t", 1)
    connect(server.port).publish_all("t", ["x" * 100, "fits"])
    assert client.payloads(1) == ["fits"]
    server.wait_for_log("for 'small', which takes no packet over 100 bytes")


def test_a_queue_at_its_cap_is_logged_and_counted(serve, connect):
    server = serve(config='[limits]\nqueue_size = "10KiB"')
    leave_offline_session(server, connect)
    connect(server.port).publish_all("valve/1", [str(i).ljust(1000) for i in range(100)])
    server.wait_for_log("the queue of 'pump' is at its cap")
    wait_for(lambda: server.metric("weir_queued_bytes") <= 10240)
    dropped = int(server.metric('weir_messages_dropped_total{reason="queue_cap"}'))
    assert [int(got) for got in resume(server, connect).payloads(100 - dropped)] == list(range(dropped, 100))


@pytest.mark.parametrize("damage", [lambda old: b"\xff" * 100 + old[100:], lambda old: old[:8192],
                                    lambda old: old[:8192] + b"\x5a" * (len(old) - 8192), lambda old: b""])
def test_a_damaged_store_is_kept_aside_and_reported(server, connect, damage):
    leave_offline_session(server, connect)
    assert server.stop() == 0
    damaged = damage((server.data / "weir.db").read_bytes())
    (server.data / "weir.db").write_bytes(damaged)
    server.start()
    [kept] = server.data.glob("damaged-*/weir.db")
    assert kept.read_bytes() == damaged
    assert str(kept.parent) in server.log()
    assert server.metric("weir_store_damaged") == 1


@pytest.mark.parametrize("left", [b"", b"S"])
def test_the_log_of_an_emptied_store_is_kept_even_without_the_lock_file(server, connect, left):
    leave_offline_session(server, connect)
    server.kill()
    log = (server.data / "weir.db-wal").read_bytes()
    (server.data / "weir.db").write_bytes(left)
    (server.data / "lock").unlink()
    assert "the store is damaged" in server.start().log()
    assert [kept.read_bytes() for kept in server.data.glob("damaged-*/weir.db-wal")] == [log]


def test_commits_lost_to_damage_in_the_log_are_reported_and_the_rest_kept(server, connect):
    leave_offline_session(server, connect)
    publisher = Raw(server.port)
    assert [publisher.publish(b"valve/1", payload) for payload in (b"early", b"spoilt", b"late")] == [0] * 3
    server.kill()
    damaged = (server.data / "weir.db-wal").read_bytes().replace(b"spoilt", b"SPOILT")
    (server.data / "weir.db-wal").write_bytes(damaged)
    assert "commits are missing" in server.start().log()
    assert [kept.read_bytes() for kept in server.data.glob("damaged-*/weir.db-wal")] == [damaged]
    with contextlib.closing(sqlite3.connect(server.data / "weir.db", timeout=0)) as intruder:
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            intruder.execute("PRAGMA user_version")
    connect(server.port).publish("valve/1", "new")
    assert resume(server, connect).payloads(2) == ["early", "new"]


def test_a_second_server_on_the_folder_is_refused(server):
    assert f"'{server.data}' is in use" in refused_start(server)


def test_a_store_from_a_newer_version_is_refused_and_left_alone(server):
    assert server.stop() == 0
    with contextlib.closing(sqlite3.connect(server.data / "weir.db")) as store:
        store.execute("PRAGMA user_version = 1000")
    before = (server.data / "weir.db").read_bytes()
    assert "weir.db': it was written by a newer Weir" in refused_start(server)
    assert (server.data / "weir.db").read_bytes() == before


def test_a_port_in_use_is_named(server):
    server.data = server.folder / "other-data"
    assert f"127.0.0.1:{server.port}: Address already in use" in refused_start(server)
