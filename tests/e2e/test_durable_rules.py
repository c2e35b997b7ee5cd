"""What rules keep across kill -9, a clean stop, a backup and a cut link."""
import itertools
import json
import random
import shutil
import time

import pytest

from harness import free_port, wait_for
from rules import rows, rows_in_file, rule_status, send, sql, weir


@pytest.mark.parametrize("options", ["", "WITH (latency => '50ms')"])
def test_each_acknowledged_message_acts_once_through_kills(serve, connect, options):
    """The kills come while QoS 2 messages are in flight, and the client's resends complete them."""
    server = serve("rules.sql", files={"rules.sql": f"""
        CREATE RULE totals AS SELECT k, count(*) AS n, sum(v) AS total FROM topic('in') GROUP BY k
        INTO file('totals.jsonl'), topic('out', qos => 2) {options}"""})
    listener = connect(server.port, "listener", persistent=True)
    listener.subscribe("out", 2)
    listener.close()
    chance, padding = random.Random(11), "x" * 6000
    publisher, sent = connect(server.port, "publisher", version=4, persistent=True), []
    for _ in range(6):
        batch = [{"k": chance.randrange(40), "v": chance.randrange(1000), "pad": padding} for _ in range(400)]
        sent += batch
        receipts = [publisher.paho.publish("in", json.dumps(row), 2) for row in batch]
        wait_for(receipts[chance.randrange(300)].is_published)
        server.kill()
        publisher.paho.loop_stop()
        server.start()
        publisher.paho.reconnect()
        publisher.paho.loop_start()
        wait_for(lambda: all(receipt.is_published() for receipt in receipts), "the acknowledgements")

    def totals(found):
        """Each key's rows in order. The client may resend in another order, so only the last sum is fixed."""
        groups = itertools.groupby(sorted(found, key=lambda row: row["k"]), lambda row: row["k"])
        return {k: ([row["n"] for row in each], each[-1]["total"])
                for k, group in groups if (each := [*group])}
    expected = {k: (list(range(1, len(values) + 1)), sum(values))
                for k in range(40) if (values := [row["v"] for row in sent if row["k"] == k])}
    assert totals(rows_in_file(server.folder / "totals.jsonl", len(sent))) == expected
    listener = connect(server.port, "listener", persistent=True)
    assert totals(rows(listener, len(sent))) == expected
    listener.publish("out", "end", 2)
    assert listener.payloads(1) == ["end"]


def test_state_comes_back_from_a_checkpoint_and_the_journal_after_it(server, connect):
    sql(server, "CREATE RULE n AS SELECT k, count(*) AS n FROM topic('in') GROUP BY k INTO topic('out')")
    send(connect(server.port), "in", *[{"k": i % 50, "pad": "x" * 10_000} for i in range(1000)])
    wait_for(lambda: server.metric("weir_rule_checkpoints_total") > 0)
    send(connect(server.port), "in", {"k": 7})
    server.kill()
    client = connect(server.start().port)
    client.subscribe("out")
    send(client, "in", {"k": 7})
    assert rows(client, 1) == [{"k": 7, "n": 22}]


@pytest.mark.parametrize("stop", ["kill", "stop"])
def test_a_held_condition_runs_on_through_downtime_and_silence_counts_afresh(server, connect, stop):
    sql(server, """
        CREATE RULE hot AS SELECT alarm, event_time, temp FROM topic('in') ALARM WHEN temp > 90 FOR '1s'
          INTO topic('alarms/hot', qos => 1, retain => true);
        CREATE RULE quiet AS SELECT epoch(event_time) AS at FROM topic('in') ALARM WHEN SILENT FOR '30s'
          INTO topic('alarms/quiet', qos => 1, retain => true);
        CREATE RULE resting AS SELECT * FROM topic('in') INTO topic('x'); PAUSE RULE resting""")
    send(connect(server.port), "in", {"temp": 95})
    getattr(server, stop)()
    client = connect(server.start().port)
    client.subscribe("alarms/hot", 1)
    assert [(row["alarm"], row["temp"]) for row in rows(client, 1)] == [("raised", 95)]
    assert rule_status(server, "quiet")["operators"][-1]["held"] == 1
    assert rule_status(server, "resting")["state"] == "paused"


def test_downtime_is_not_silence(server, connect):
    sql(server, """CREATE RULE quiet AS SELECT epoch(event_time) AS at FROM topic('in')
                   ALARM WHEN SILENT FOR '3s' INTO topic('quiet', qos => 1, retain => true)""")
    send(connect(server.port), "in", {})
    server.kill()
    restarted = time.time()
    client = connect(server.start().port)
    client.subscribe("quiet", 1)
    assert rows(client, 1)[0]["at"] >= restarted + 3


def test_a_backup_of_a_running_server_restores_it(serve, connect):
    server = serve(config='[allow]\nfolders = ["."]')
    sql(server, """CREATE RULE total AS SELECT sum(v) AS v FROM topic('in')
                   INTO topic('out', qos => 1), file('totals.jsonl')""")
    away = connect(server.port, "away", persistent=True)
    away.subscribe("out", 1)
    away.close()
    send(connect(server.port), "in", {"v": 1}, {"v": 2})
    rows_in_file(server.folder / "totals.jsonl", 2)
    backup = server.folder / "backup"
    weir("backup", backup, "--data", server.data)
    assert "new folder" in weir("backup", backup, "--data", server.data, status=1).stderr
    send(connect(server.port), "in", {"v": 100})
    rows_in_file(server.folder / "totals.jsonl", 3)

    assert server.stop() == 0
    shutil.rmtree(server.data)
    backup.rename(server.data)
    away = connect(server.start().port, "away", persistent=True)
    send(away, "in", {"v": 4})
    assert rows(away, 3) == [{"v": 1}, {"v": 3}, {"v": 7}]
    # What was written after the backup is not the restored server's to take away.
    wait_for(lambda: '{"v":7}' in (server.folder / "totals.jsonl").read_text())
    assert {"v": 103} in rows_in_file(server.folder / "totals.jsonl", 3)


def test_another_weirs_backlog_is_not_late(serve, connect):
    hub = serve("rules.sql", name="hub", port=free_port(), files={"rules.sql": """
        CREATE RULE n AS SELECT site, count(*) AS n FROM topic('site/{site}') GROUP BY site, tumble('50ms')
        INTO file('counts.jsonl')"""})
    edge = serve(name="edge", config=f"""
        [[bridge]]
        name = "up"
        url = "mqtt://127.0.0.1:{hub.port}"
        out = ["site/#"]""")
    far = connect(edge.port)
    send(far, "site/far", {})
    wait_for(lambda: rule_status(hub, "n")["rows_in"] == 1)
    assert hub.stop() == 0
    for _ in range(20):
        send(far, "site/far", {})
    assert edge.stop() == 0

    send(connect(hub.start().port), "site/near", {})
    assert "the bridge" in rule_status(hub, "n")["held_back_by"]
    edge.start()
    counts = hub.folder / "counts.jsonl"
    wait_for(lambda: any(row["site"] == "near" for row in rows_in_file(counts, 1)))
    assert sum(row["n"] for row in rows_in_file(counts, 1) if row["site"] == "far") == 21
    assert rule_status(hub, "n")["rejected"]["late"] == 0


def test_recovery_sees_a_table_as_it_was_and_not_as_its_file_is(serve, connect):
    server = serve("rules.sql", files={"rate.csv": "k,rate\na,1\n", "rules.sql": """
        CREATE TABLE rates AS SELECT k, rate FROM 'rate.csv' KEY k;
        CREATE RULE cost AS SELECT sum(rate) AS total FROM topic('in') JOIN rates USING (k)
        INTO file('cost.jsonl')"""})
    rates = server.folder / "rate.csv"
    send(connect(server.port), "in", {"k": "a"})
    rows_in_file(server.folder / "cost.jsonl", 1)
    rates.write_text("k,rate\na,10\n")
    server.wait_for_log("table rates was read again")
    for count, change in enumerate([lambda: rates.write_text("k,rate\na,100\n"), rates.unlink], 2):
        send(connect(server.port), "in", {"k": "a"})
        rows_in_file(server.folder / "cost.jsonl", count)
        server.kill()
        change()
        server.start()
    assert server.stop() == 0
    send(connect(server.start().port), "in", {"k": "a"})
    assert [row["total"] for row in rows_in_file(server.folder / "cost.jsonl", 4)] == [1, 11, 111, 211]


def test_a_function_that_hides_a_built_in_means_the_same_after_a_restart(server, connect):
    sql(server, "CREATE RULE r AS SELECT abs(a) AS v FROM topic('in') INTO topic('out')")
    sql(server, "CREATE FUNCTION abs(a, b) AS a + b", status=400)
    sql(server, "CREATE FUNCTION abs(a) AS a * 100")
    for _ in range(2):
        client = connect(server.port)
        client.subscribe("out")
        send(client, "in", {"a": -1})
        assert rows(client, 1) == [{"v": -100}]
        assert server.stop() == 0
        server.start()
