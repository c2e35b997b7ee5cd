"""Statements sent to a running server, and what they may reach."""
import json
import os
import subprocess

import pytest

from harness import PATIENCE, WEIR, wait_for
from rules import refusal, request, rows, rows_in_file, send, sql, weir

TOTAL = "CREATE OR REPLACE RULE total AS SELECT {} AS v FROM topic('in') INTO topic('out', qos => 1)"


def test_replacing_keeps_state_only_if_the_stateful_part_is_the_same(server, connect):
    client = connect(server.port)
    client.subscribe("out", 1)
    for value, said, expected in [("sum(x)", None, 1), ("sum(x) * 10", "kept", 20), ("count(*)", "reset", 1)]:
        assert sql(server, TOTAL.format(value))[0].get("state") == said
        send(client, "in", {"x": 1})
        assert rows(client, 1) == [{"v": expected}]


def test_a_paused_rule_takes_nothing_and_a_dropped_one_is_gone(server, connect):
    client = connect(server.port)
    client.subscribe("out", 1)
    sql(server, TOTAL.format("sum(x)"))
    send(client, "in", {"x": 1})
    sql(server, "PAUSE RULE total")
    send(client, "in", {"x": 10})
    assert sql(server, "SHOW RULES")[0]["state"] == "paused"
    sql(server, "RESUME RULE total")
    send(client, "in", {"x": 100})
    assert rows(client, 2) == [{"v": 1}, {"v": 101}]
    assert sql(server, "DROP RULE total; DROP RULE IF EXISTS total; SHOW RULES") == [
        {"result": result, "kind": "rule", "name": "total"} for result in ("dropped", "skipped")]


def test_what_uses_a_stream_follows_it_and_keeps_it_from_being_dropped(server, connect):
    sql(server, """CREATE FUNCTION scaled(x) AS x * 2;
                   CREATE STREAM s AS SELECT scaled(x) AS y FROM topic('in');
                   CREATE RULE r AS SELECT y FROM s INTO topic('out')""")
    assert "used by rule r" in refusal(server, "DROP STREAM s")
    narrower = "CREATE OR REPLACE STREAM s AS SELECT x FROM topic('a')"
    assert "rule r would no longer work" in refusal(server, narrower)
    assert "exists already" in refusal(server, "CREATE FUNCTION scaled(x) AS x")
    sql(server, "CREATE OR REPLACE FUNCTION scaled(x) AS x * 3")
    client = connect(server.port)
    client.subscribe("out")
    send(client, "in", {"x": 5})
    assert rows(client, 1) == [{"y": 15}]
    assert any("x * 3" in row["plan"] for row in sql(server, "EXPLAIN RULE r"))


def test_a_rule_from_a_file_changes_only_through_it(serve):
    server = serve("rules.sql", files={"rules.sql": TOTAL.format("sum(x)")})
    for statement in ("DROP RULE total", TOTAL.format("max(x)")):
        assert "comes from rules.sql" in refusal(server, statement)


def test_a_select_streams_rows_until_its_limit_or_its_client_goes(server, connect):
    sql(server, TOTAL.format("sum(x)"))
    client = connect(server.port)
    with request(server, "POST", "/api/v1/sql", "SELECT v FROM topic('out') WHERE v > 1 LIMIT 2") as reply:
        send(client, "in", *[{"x": 1}] * 5)
        assert reply.read() == b'{"v":2}\n{"v":3}\n'
    sql(server, "SHOW RULES")  # By its answer, that query has been cleared away.
    subscriptions = server.metric("weir_subscriptions")
    with request(server, "POST", "/api/v1/sql", "SELECT * FROM topic('other/{id}')") as reply:
        assert server.metric("weir_subscriptions") == subscriptions + 1
        send(client, "other/7", {"a": [1]})
        assert json.loads(reply.readline()) == {"id": "7", "a": [1]}
    wait_for(lambda: server.metric("weir_subscriptions") == subscriptions)


def test_weir_sql_prints_rows_and_places_errors(server, connect, peers):
    def run(*args, **options):
        return weir("sql", "--data", server.data, *args, **options)
    assert run("SELECT 1 + 1 AS two", "--format", "csv").stdout == "two\n2\n"
    assert json.loads(run(input=TOTAL.format("sum(x)")).stdout)["result"] == "created"
    error = run("SELECT x\nFROM topic('a') WHERE abss(x) > 1", status=2).stderr
    assert "^" in error and "did you mean" in error and "2" in error
    live = peers.process(WEIR, "sql", "--data", server.data, "SELECT value FROM topic('a') LIMIT 1",
                         stdout=subprocess.PIPE)
    client = connect(server.port)
    wait_for(lambda: client.publish("a", "ON") or live.poll() is not None)
    assert (live.stdout.read(), live.wait(PATIENCE)) == (b'{"value":"ON"}\n', 0)


@pytest.mark.parametrize("path", ["sql", "rules", "rules/r", "clients", "record", "backup"])
def test_every_route_needs_the_token(server, path):
    assert request(server, "GET", f"/api/v1/{path}", token="wrong").status == 401


def test_sql_through_the_api_reaches_only_what_is_allowed(serve, connect):
    server = serve(config='[allow]\nfolders = ["open"]', files={"private.csv": "a\n1\n"})
    (server.folder / "open").mkdir()
    (server.folder / "open/shared.csv").write_text("a\n2\n")
    (server.folder / "open/link.csv").symlink_to("../private.csv")
    (server.folder / "open/up").symlink_to("..")
    assert sql(server, "SELECT a FROM 'open/shared.csv'") == [{"a": 2}]
    rule = "CREATE RULE r AS SELECT * FROM topic('in') INTO "
    for statement in ("SELECT * FROM 'private.csv'", "SELECT * FROM 'open/../private.csv'",
                      "SELECT * FROM 'open/link.csv'", "SELECT * FROM 'open/l*.csv'",
                      "SELECT nosuch FROM 'open/l*.csv'", "CREATE TABLE t AS SELECT b FROM 'open/l*.csv'",
                      "CREATE STREAM s AS SELECT * FROM 'private.csv'",
                      rule + "file('elsewhere.jsonl')", rule + "http('http://127.0.0.1:9/')"):
        assert "[allow]" in refusal(server, statement), statement
    sql(server, rule + "file('open/{where}/rows.jsonl')")
    send(connect(server.port), "in", {"where": "up"}, {"where": "down"})
    assert rows_in_file(server.folder / "open/down/rows.jsonl", 1) == [{"where": "down"}]
    assert not (server.folder / "rows.jsonl").exists()


def test_a_client_can_be_disconnected_and_its_session_deleted(server, connect):
    connect(server.port, "gate/1", persistent=True).subscribe("a", 1)

    def clients():
        return [(each["client_id"], each["connected"]) for each in json.loads(server.http("/api/v1/clients"))]
    assert clients() == [("gate/1", True)]
    weir("disconnect", "gate/1", "--data", server.data)
    wait_for(lambda: clients() == [("gate/1", False)])
    weir("disconnect", "gate/1", "--delete-session", "--data", server.data)
    assert clients() == []
    assert "no client" in weir("disconnect", "gate/1", "--data", server.data, status=1).stderr


def test_what_would_harm_the_server_is_refused(serve):
    server = serve("rules.sql", config='[allow]\nfolders = ["."]', files={"rules.sql": ""})
    os.mkfifo(server.folder / "pipe.csv")
    rule = " AS SELECT * FROM topic('in') INTO "
    for statement, reason in [
            ("SELECT * FROM file('weir.toml', format => 'text')", "own files"),
            ("CREATE RULE r" + rule + "file('rules.sql')", "own files"),
            ("SELECT * FROM 'pipe.csv'", "not a regular file"),
            ("CREATE RULE " + "r" * 256 + rule + "topic('out')", "255 bytes"),
            ("SELECT * FROM topic('$share/g/in')", "plain filter"),
            ("CREATE TABLE a AS SELECT 1 AS k; CREATE TABLE b AS SELECT * FROM a", "made of another")]:
        assert reason in refusal(server, statement)
