"""Each data folder in stored_folders/ was left by an earlier Weir that was killed, and must open whole.

When a stored format changes, add a folder and keep the old ones:

    WEIR=build/release/weir python3 tests/e2e/test_stored_folders.py NAME
"""
import contextlib
import json
import pathlib
import shutil
import sqlite3
import sys
import tarfile
import tempfile

import pytest

from harness import Client, Server, wait_for
from rules import rows, rule_status, send, sql

FOLDERS = pathlib.Path(__file__).with_name("stored_folders")
TALLY = pathlib.Path(__file__).resolve().parents[2] / "examples/operators/tally.py"
STORE_FORMAT = 2
FOR_EVER = 0xFFFFFFFF
START = 1_600_000_000
# Nothing listens on port 1, so the bridge and the webhook keep their queues.
CONFIG = f"""
[allow]
hosts = ["127.0.0.1:1"]

[[bridge]]
name = "up"
url = "mqtt://127.0.0.1:1"
out = ["queued/#"]

[[operator]]
name = "tally"
command = {json.dumps([sys.executable, str(TALLY)])}
key = "device"
deterministic = true
snapshot = true
"""
# The source's clock waits for its rows, so the date on which this runs does not matter.
SOURCE = "time => t, lateness => '0s', idle => 'wait'"
QUERIES = {
    "windows": "SELECT count(*) AS n, sum(v) AS total, median(v) AS middle, count(DISTINCT v) AS kinds, "
               "first(v) AS earliest FROM readings GROUP BY device, tumble(rows => 5)",
    "minutes": "SELECT count(*) AS n, avg(v) AS mean FROM readings GROUP BY device, tumble('1m')",
    "sessions": "SELECT count(*) AS n FROM readings GROUP BY device, session('30s')",
    "history": "SELECT lag(v, 4) OVER (PARTITION BY device) AS old FROM readings QUALIFY v = 50",
    "scaled": "SELECT sum(twice(v)) OVER (PARTITION BY device) AS total FROM readings QUALIFY v = 50",
    "alarm": "SELECT alarm FROM readings ALARM BY device WHEN v < 50",
    "pattern": "SELECT n FROM readings MATCH_RECOGNIZE (PARTITION BY device MEASURES count(low.*) AS n "
               "PATTERN (low+ high) DEFINE low AS v < 50, high AS v = 50)",
    "joined": "SELECT count(*) AS n FROM readings a JOIN readings b ON a.device = b.device AND b.v = 50 "
              "AND a.event_time BETWEEN b.event_time - INTERVAL 10 SECOND AND b.event_time "
              "GROUP BY tumble(rows => 5)",
    "lookup": "SELECT room FROM readings JOIN rooms USING (device) WHERE v = 50",
    "own": "SELECT count, total FROM tally(readings, field => 'v') WHERE count = 5",
}
# The folder has seen the readings 1, 2, 3 and 4, and then comes 50.
EXPECTED = {
    "windows": {"n": 5, "total": 60, "middle": 3, "kinds": 5, "earliest": 1},
    "minutes": {"n": 5, "mean": 12},
    "sessions": {"n": 5},
    "history": {"old": 1},
    "scaled": {"total": 120},
    "alarm": {"alarm": "cleared"},
    "pattern": {"n": 4},
    "joined": {"n": 5},
    "lookup": {"room": "kitchen"},
    "own": {"count": 5, "total": 60},
}


def read(client, *values):
    send(client, "readings/oven", *[{"t": START + second, "v": value} for second, value in values])


def write_folder(server):
    """Half of the state ends up in a checkpoint, and half in the journal after it."""
    sql(server.start(), f"""
        CREATE FUNCTION twice(x) AS 2 * x;
        CREATE STREAM readings AS SELECT device, v FROM topic('readings/{{device}}', {SOURCE});
        CREATE TABLE rooms AS SELECT device, room FROM topic('rooms/{{device}}') KEY device;
        CREATE RULE hook AS SELECT v FROM readings INTO http('http://127.0.0.1:1/');
        CREATE RULE resting AS SELECT v FROM readings INTO topic('never'); PAUSE RULE resting;""")
    for name, query in QUERIES.items():
        options = " WITH (latency => '1s')" if name == "scaled" else ""
        sql(server, f"CREATE RULE {name} AS {query} INTO topic('results/{name}', qos => 1){options}")
    away = Client(server.port, "away", persistent=True, SessionExpiryInterval=FOR_EVER)
    away.subscribe("$where/n > 0/queued/#", 2)
    away.close()
    for half in [(1, 2), (3, 4)]:
        client = Client(server.port)
        read(client, *[(value, value) for value in half])
        send(client, f"rooms/{'oven' if 1 in half else 'till'}", {"room": "kitchen"})
        send(client, f"queued/{half[0]}", {"n": 0}, {"n": half[0]}, qos=1 if 1 in half else 2, retain=True,
             UserProperty=("unit", "bar"))
        wait_for(lambda: rule_status(server, "own")["programs"][0]["backlog"] == 0, "the program")
        if 1 in half:
            server.stop()
            server.start()
    Client(server.port, "mortal", persistent=True, SessionExpiryInterval=FOR_EVER,
           prepare=lambda paho: paho.will_set("wills/mortal", "gone", 1, True)).subscribe("x", 1)
    sql(server, "CREATE STREAM last AS SELECT v FROM readings")
    server.kill()


@pytest.mark.parametrize("archive", sorted(FOLDERS.glob("*.tar.xz")) or [None], ids=lambda path: path.name)
def test_it_opens_whole(archive, tmp_path, serve, connect):
    shutil.unpack_archive(archive, tmp_path / "server/data")
    server = serve(config=CONFIG)
    assert server.metric("weir_store_damaged") == 0
    assert server.metric('weir_bridge_queued_messages{bridge="up"}') == 4
    assert rule_status(server, "hook")["sink"]["queued"] == 4
    assert rule_status(server, "resting")["state"] == "paused"
    assert sorted(row["device"] for row in sql(server, "SELECT device FROM rooms")) == ["oven", "till"]

    away = connect(server.port, "away", persistent=True)
    assert away.session_present
    send(client := connect(server.port), "queued/new", {"n": 0}, {"n": 5}, qos=2)
    queued = sorted([away.receive() for _ in range(3)], key=lambda message: message.topic)
    assert [(json.loads(each.payload)["n"], each.qos) for each in queued] == [(1, 1), (3, 2), (5, 2)]
    assert queued[0].properties.UserProperty == [("unit", "bar")]

    client.subscribe("queued/+", 1)
    assert rows(client, 2) == [{"n": 1}, {"n": 3}]
    client.subscribe("wills/#", 1)
    assert client.payloads(1) == ["gone"]

    client.subscribe("results/#", 1)
    read(client, (5, 50), (600, 60))
    results = [client.receive() for _ in EXPECTED]
    assert {each.topic.removeprefix("results/"): json.loads(each.payload) for each in results} == EXPECTED

    # What is changed now must not be opened by the older Weir, and must hold after a restart.
    client.publish("queued/1", "", qos=1, retain=True)
    send(client, "queued/3", {"n": 6}, retain=True)
    assert server.stop() == 0
    with contextlib.closing(sqlite3.connect(server.data / "weir.db")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (STORE_FORMAT,)
    (client := connect(server.start().port)).subscribe("queued/+", 1)
    send(client, "queued/last", {"n": 7})
    assert rows(client, 2) == [{"n": 6}, {"n": 7}]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        writer = Server(pathlib.Path(scratch), config=CONFIG)
        write_folder(writer)
        with tarfile.open(FOLDERS / f"{sys.argv[1]}.tar.xz", "x:xz") as packed:
            for path in sorted(writer.data.iterdir()):
                if path.name not in ("token", "api-url"):  # Those belong to one server.
                    packed.add(path, path.name)
