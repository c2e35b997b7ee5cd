"""Rules in a running server, fed by real clients."""
import collections
import json
import random
import subprocess
import time

import pytest

from harness import PATIENCE, wait_for
from rules import request, rows, rule_status, send, sql, webhook, weir

HOT = ("CREATE RULE hot AS SELECT device, temp FROM topic('plant/{device}') WHERE temp > 30"
       " INTO topic('hot/{device}', qos => 1, retain => true);")


def serve_rules(serve, text, **options):
    return serve("rules.sql", files={"rules.sql": text, **options.pop("files", {})}, **options)


def test_mosquitto_clients_see_a_rule_work(serve):
    port = str(serve_rules(serve, HOT).port)
    for device, payload in [("a", '{"temp": 20}'), ("b", '{"temp": '), ("c", '{"temp": 31.5}')]:
        subprocess.run(["mosquitto_pub", "-p", port, "-q", "1", "-t", f"plant/{device}", "-m", payload],
                       check=True)
    heard = subprocess.run(["mosquitto_sub", "-p", port, "-t", "hot/#", "-v", "-C", "1"],
                           capture_output=True, text=True, timeout=PATIENCE)
    assert heard.stdout == 'hot/c {"device":"c","temp":31.5}\n'


def test_hourly_figures_equal_an_independent_calculation(serve, connect):
    server = serve_rules(serve, """
        CREATE RULE hourly AS SELECT epoch(window_start) AS hour, count(*) AS n, avg(v) AS mean, max(v) AS top
        FROM topic('m', time => ts, lateness => '1h') GROUP BY tumble('1h') INTO topic('out', qos => 1)""")
    client, chance = connect(server.port), random.Random(3)
    client.subscribe("out", 1)
    readings = [{"ts": 1_400_000_000 + 300 * i - chance.randrange(3000), "v": chance.uniform(40, 100)}
                for i in range(2000)]
    send(client, "m", *readings, {"ts": 1_500_000_000})
    hours = collections.defaultdict(list)
    for reading in readings:
        hours[reading["ts"] // 3600 * 3600].append(reading["v"])
    assert rows(client, len(hours)) == [
        {"hour": hour, "n": len(values), "mean": pytest.approx(sum(values) / len(values)), "top": max(values)}
        for hour, values in sorted(hours.items())]


def test_windows_close_and_alarms_fire_in_silence(serve, connect):
    server = serve_rules(serve, """
        CREATE RULE w AS SELECT count(*) AS n FROM topic('in', time => ts, lateness => '100ms')
          GROUP BY tumble('200ms') INTO topic('window');
        CREATE RULE q AS SELECT alarm FROM topic('in') ALARM WHEN SILENT FOR '200ms' INTO topic('quiet')""")
    client = connect(server.port)
    client.subscribe("window")
    client.subscribe("quiet")
    send(client, "in", {"ts": "2020-01-01T00:00:00Z"})
    assert sorted(client.payloads(2)) == ['{"alarm":"raised"}', '{"n":1}']


def test_retained_messages_start_a_table_but_not_a_stream(server, connect):
    client = connect(server.port)
    send(client, "limit/a", {"most": 10}, retain=True)
    send(client, "plant/a", {"temp": 99}, retain=True)
    sql(server, """
        CREATE TABLE limits AS SELECT * FROM topic('limit/{device}') KEY device;
        CREATE RULE over AS SELECT temp, most FROM topic('plant/{device}') JOIN limits USING (device)
          WHERE temp > most INTO topic('over')""")
    client.subscribe("over")
    send(client, "plant/a", {"temp": 11})
    send(client, "limit/a", {"most": 20})
    send(client, "plant/a", {"temp": 12}, {"temp": 21})
    assert rows(client, 2) == [{"temp": 11, "most": 10}, {"temp": 21, "most": 20}]
    assert sql(server, "SELECT * FROM limits") == [{"device": "a", "most": 20}]


def test_a_table_follows_its_file_and_names_devices_that_never_reported(serve, connect):
    server = serve_rules(serve, "CREATE TABLE due AS SELECT id, room FROM 'due.csv' KEY id",
                         files={"due.csv": "id,room\n1,lab\n"})
    client = connect(server.port)
    client.subscribe("quiet")
    sql(server, """CREATE RULE q AS SELECT id, alarm FROM topic('s/{id}')
                   ALARM BY id WHEN SILENT FOR '100ms' EXPECT due INTO topic('quiet')""")
    assert rows(client, 1) == [{"id": 1, "alarm": "raised"}]
    (server.folder / "due.csv").write_text("id,room\n2,shed\n")
    assert rows(client, 1) == [{"id": 2, "alarm": "raised"}]
    (server.folder / "due.csv").write_text("something,else\n1,2\n")
    server.wait_for_log("table due keeps its rows")
    assert sql(server, "SELECT * FROM due") == [{"id": 2, "room": "shed"}]


def test_payload_text_stays_one_level_of_a_topic_path_and_url(serve, connect, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "s3cret")
    with webhook() as hook:
        server = serve_rules(serve, f"""
            CREATE RULE r AS SELECT name, 'ON' AS value FROM topic('in')
            INTO topic('out/{{name}}', format => 'text'), file('out/{{name}}.csv'),
                 http('http://127.0.0.1:{hook.port}/{{name}}', headers => 'X-Key: {{secret:ops}}')""",
                             config='[secrets]\nops = { env = "HOOK_TOKEN" }')
        client = connect(server.port)
        client.subscribe("out/+")
        send(client, "in", {"name": "../#?"})
        message = client.receive()
        path, headers, body = wait_for(lambda: hook.posts)[0]
    assert (message.topic, message.payload) == ("out/..%2F%23?", b"ON")
    assert (path, headers["X-Key"]) == ("/..%2F%23%3F", "s3cret")
    assert json.loads(body) == {"name": "../#?", "value": "ON"}
    written = server.folder / "out" / "%2E.%2F#?.csv"
    wait_for(lambda: written.exists() and written.read_text() == "name,value\n../#?,ON\n")


def test_rules_feed_each_other_and_a_loop_stops(serve, connect):
    server = serve_rules(serve, """
        CREATE RULE echo AS SELECT "to", n + 1 AS n FROM topic('loop/a') INTO topic('loop/{to}')""")
    client = connect(server.port)
    client.subscribe("loop/a")
    send(client, "loop/a", {"to": "a", "n": 0})
    assert [row["n"] for row in rows(client, 17)] == list(range(17))
    assert server.metric('weir_rule_loops_stopped_total{rule="echo"}') == 1
    assert rule_status(server, "echo")["rows_out"] == 16


def test_many_conditions_on_one_topic_select_what_each_would_alone(serve, connect):
    chance = random.Random(5)
    bounds = [(chance.randrange(4), chance.randrange(100)) for _ in range(60)]
    server = serve_rules(serve, "".join(
        f"CREATE RULE r{i} AS SELECT {i} AS rule, n FROM topic('in') WHERE kind = {kind} AND v > {least}"
        " INTO topic('out', qos => 1);" for i, (kind, least) in enumerate(bounds)))
    sql(server, "PAUSE RULE r0")
    client = connect(server.port)
    client.subscribe("out", 1)
    events = [{"n": n, "kind": chance.randrange(4), "v": chance.choice([None, chance.randrange(100)])}
              for n in range(200)]
    send(client, "in", *events)
    expected = sorted((i, event["n"]) for event in events for i, (kind, least) in enumerate(bounds)
                      if i > 0 and event["kind"] == kind and (event["v"] or 0) > least)
    assert sorted((row["rule"], row["n"]) for row in rows(client, len(expected))) == expected
    assert sum(rule["rows_out"] for rule in json.loads(server.http("/api/v1/rules"))) == len(expected)


def test_status_says_why_a_rule_is_quiet(serve, connect):
    server = serve_rules(serve, """
        CREATE RULE typo AS SELECT count(*) AS n FROM topic('in', time => ts, lateness => '1m')
          WHERE tmep > 1 GROUP BY tumble('1h') INTO topic('a');
        CREATE RULE slow AS SELECT count(*) AS n FROM topic('in', time => ts, lateness => '1m')
          GROUP BY tumble('1h') INTO topic('b');
        CREATE RULE idle AS SELECT * FROM topic('nothing/#') INTO topic('c')""")
    client = connect(server.port)
    client.subscribe("$weir/rejected/slow")
    send(client, "in", {"ts": "2020-01-01 10:30:00", "temp": 5}, {"ts": "2020-01-01 09:00:00", "temp": 5},
         {"ts": "03/04/2020", "temp": 5}, {"ts": time.time() + 86400, "temp": 5})
    assert sorted(row["reason"] for row in rows(client, 3)) == ["future", "late", "unparsable"]

    def said(*rule):
        return weir("status", *rule, "--data", server.data).stdout
    assert "tmep was never seen; did you mean temp?" in said("typo")
    assert "no message has come on nothing/#" in said("idle")
    for part in ("waits for the watermark to reach 2020-01-01T11:00:00Z", "Watermark: 2020-01-01T10:",
                 "lateness of 1m", "1 unparsable, 1 late, 1 future", "time_format", "03/04/2020"):
        assert part in said("slow")
    assert [(step["rows_in"], step["rows_out"]) for step in rule_status(server, "slow")["operators"]] == [
        (4, 1), (1, 0)]
    assert [rule["name"] for rule in json.loads(said("--json"))["rules"]] == ["idle", "slow", "typo"]
    assert "did you mean 'slow'" in weir("status", "slwo", "--data", server.data, status=1).stderr


def test_a_recording_replays_to_the_rows_of_the_live_run(serve, connect):
    server = serve_rules(serve, """
        CREATE RULE gaps AS SELECT k, event_time, n - lag(n) OVER () AS step FROM topic('in/{k}')
          INTO topic('mid', qos => 1);
        CREATE RULE sums AS SELECT k, sum(step) AS total, event_time FROM topic('mid') GROUP BY k
          INTO topic('out', qos => 1)""")
    client = connect(server.port)
    client.subscribe("out", 1)
    publishers = [connect(server.port) for _ in range(3)]
    with request(server, "GET", "/api/v1/record") as recording:
        for n in range(300):
            publishers[n % 3].paho.publish(f"in/{n % 3}", json.dumps({"n": n * n}), 1)
        (server.folder / "capture").write_bytes(b"".join(recording.readline() for _ in range(300)))
    printed = weir("run", "rules.sql", "--replay", "capture", cwd=server.folder).stdout
    replayed = map(json.loads, printed.split())
    assert rows(client, 300) == [line["row"] for line in replayed if line["rule"] == "sums"]


def test_a_recording_has_a_retained_message_once_however_many_filters_match(server, connect):
    client = connect(server.port)
    client.publish("plant/a", "old", retain=True)
    with request(server, "GET", "/api/v1/record?topic=plant/%23&topic=%2B/a") as recording:
        client.publish("plant/b", "new")
        assert [json.loads(recording.readline())["topic"] for _ in range(2)] == ["plant/a", "plant/b"]


def test_sighup_reloads_rule_files_whole_or_not_at_all(serve, connect):
    total = "CREATE RULE total AS SELECT sum(v) AS {} FROM topic('in') INTO topic('out');"
    server = serve_rules(serve, total.format("a") + HOT)
    client = connect(server.port)
    client.subscribe("out")
    send(client, "in", {"v": 1})
    (server.folder / "rules.sql").write_text(total.format("b") + HOT.replace("temp >", "nosuch(temp) >"))
    server.reload()
    server.wait_for_log("nosuch")
    send(client, "in", {"v": 2})
    (server.folder / "rules.sql").write_text(total.format("c"))
    server.reload()
    send(client, "in", {"v": 4})
    assert rows(client, 3) == [{"a": 1}, {"a": 3}, {"c": 7}]
    assert [rule["name"] for rule in sql(server, "SHOW RULES")] == ["total"]


@pytest.mark.parametrize("text, message", [
    ("CREATE RULE r AS SELECT avgg(x) FROM topic('a') INTO topic('b')", "did you mean"),
    ("SELECT * FROM topic('a')", "only CREATE"),
    ("CREATE RULE r AS SELECT * FROM topic('a/#') INTO topic('a/b')", "loop"),
    ("CREATE RULE r AS SELECT * FROM 'x.csv' INTO topic('b')", "CREATE TABLE"),
    (None, "rules.sql")])
def test_a_bad_rule_file_stops_the_start(tmp_path, text, message):
    if text:
        (tmp_path / "rules.sql").write_text(text)
    done = weir("serve", "rules.sql", "--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0",
                cwd=tmp_path, status=2)
    assert message in done.stderr
