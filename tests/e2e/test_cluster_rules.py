"""Rules on three real nodes, with no faults."""
import json

import pytest

from cluster import Cluster
from cluster_rules import (OPERATORS, WORDS, assert_counts_each_word_once, in_one_order, one_node_rows,
                           operators, paragraphs, sql)
from harness import wait_for
from rules import request, rows, rows_in_file, rule_status, send


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "files").mkdir()
    with Cluster(folder, 3, config=f'[allow]\nfolders = ["{folder}/files"]\n' + OPERATORS,
                 args=("everywhere.sql", "--threads", "1"),
                 files={"everywhere.sql": "CREATE RULE filed AS SELECT v FROM topic('filed/in') "
                                          "INTO topic('filed/out', qos => 1);"}) as running:
        yield running


def subscriber(node, topic):
    client = node.connect()
    client.subscribe(topic, 1)
    return client


def test_publish_at_any_node_subscribe_at_another_and_create_at_a_third(cluster):
    query = """SELECT device, window_start, count(*) AS n, sum(v) AS total, median(v) AS middle
               FROM topic('plant/{device}', time => t, lateness => '1h') GROUP BY device, tumble('1m')"""
    out = subscriber(cluster[1], "minutes/#")
    sql(cluster[2], f"CREATE RULE minutes AS {query} INTO topic('minutes/{{device}}', qos => 1)")
    messages = [(f"plant/d{i % 5}", {"t": 1_700_000_000 + 7 * i, "v": i % 13}) for i in range(120)]
    publishers = [node.connect() for node in cluster]
    for i, (topic, row) in enumerate(messages):
        send(publishers[i % 3], topic, row)
    # One node's rows move the clock for all.
    send(publishers[0], "plant/last", {"t": 1_700_100_000, "v": 0})

    expected = one_node_rows(cluster.folder, query, messages)
    assert in_one_order(rows(out, len(expected))) == expected
    wait_for(lambda: rule_status(cluster[0], "minutes")["rows_in"] == 121)
    assert {each["node"] for each in operators(cluster[0], "minutes", "read")} == {"n1", "n2", "n3"}
    assert any("runs on n" in line["plan"] for line in sql(cluster[0], "EXPLAIN RULE minutes"))
    name = operators(cluster[0], "minutes", "tumble")[0]["last_object"]
    assert json.loads(cluster[1].run("cluster", "get", name).stdout.splitlines()[0])["owner"].startswith("n")


def test_a_timer_fires_with_no_more_input(cluster):
    out = subscriber(cluster[0], "quiet/out")
    sql(cluster[1], "CREATE RULE quiet AS SELECT k, alarm FROM topic('quiet/in') "
                    "ALARM BY k WHEN SILENT FOR '300ms' INTO topic('quiet/out', qos => 1)")
    send(cluster[2].connect(), "quiet/in", {"k": "pump"})
    assert rows(out, 1) == [{"k": "pump", "alarm": "raised"}]
    wait_for(lambda: [each["key"] for each in json.loads(cluster[0].http("/api/v1/alarms"))["alarms"]]
             == [{"k": "pump"}])


def test_pause_resume_replace_and_drop_act_everywhere_at_one_point(cluster):
    out, publisher = subscriber(cluster[0], "sums/#"), cluster[1].connect()
    rule = "CREATE OR REPLACE RULE sums AS SELECT {} AS s FROM topic('terms') INTO topic('sums/all')"
    for node, statement, value in [(2, rule.format("sum(v)"), 1), (0, "PAUSE RULE sums", 10),
                                   (1, "RESUME RULE sums", 100), (0, rule.format("-sum(v)"), 1000),
                                   (2, rule.format("max(v)"), 7), (1, "DROP RULE sums", 8),
                                   (0, rule.format("max(v)"), 3)]:
        sql(cluster[node], statement)
        send(publisher, "terms", {"v": value})
        if value not in (10, 8):
            assert rows(out, 1) == [{"s": {100: 101, 1000: -1101}.get(value, value)}], statement


def test_tables_joins_files_and_rules_that_feed_rules(cluster):
    limits, written = cluster.folder / "files/limits.csv", cluster.folder / "files/over.jsonl"
    limits.write_text("k,most\na,5\nb,50\n")
    cluster[0].connect().publish("owner/a", '{"who": "ops"}', retain=True)
    subscriber(cluster[2], "owner/#").receive()
    assert sql(cluster[2], f"SELECT count(*) AS n FROM file('{limits}', node => 'n2')") == [{"n": 2}]
    sql(cluster[2], f"""
        CREATE TABLE owners AS SELECT k, who FROM topic('owner/{{k}}') KEY k;
        CREATE RULE scale AS SELECT k, v * 10 AS v FROM topic('raw') INTO topic('scaled');
        CREATE TABLE limits AS SELECT * FROM file('{limits}', node => 'n1') KEY k;
        CREATE RULE over AS SELECT s.k, v, who FROM topic('scaled') AS s JOIN limits ON s.k = limits.k
          LEFT JOIN owners ON s.k = owners.k WHERE v > most INTO file('{written}')""")
    send(cluster[1].connect(), "raw", {"k": "a", "v": 1}, {"k": "b", "v": 1}, {"k": "b", "v": 6})
    assert rows_in_file(written, 2) == [{"k": "a", "v": 10, "who": "ops"}, {"k": "b", "v": 60, "who": None}]


def test_a_loop_stops_after_16_hops(cluster):
    out = subscriber(cluster[0], "round")
    sql(cluster[1], "CREATE RULE again AS SELECT n + 1 AS n FROM topic('round') WHERE n < 100 "
                    "INTO topic('round', qos => 1)")
    send(cluster[0].connect(), "round", {"n": 0})
    assert sorted(row["n"] for row in rows(out, 17)) == list(range(17))
    wait_for(lambda: rule_status(cluster[2], "again")["loops_stopped"] == 1)


def test_a_pinned_source_reads_one_nodes_messages(cluster):
    out = subscriber(cluster[1], "pinned/out")
    assert "did you mean 'n2'" in sql(cluster[0], "SELECT v FROM topic('x', node => 'nn2')", 400)[0]["error"]
    sql(cluster[0], "CREATE RULE pinned AS SELECT v FROM topic('pinned/in', node => 'n2') "
                    "INTO topic('pinned/out', qos => 1)")
    for value, node in enumerate([0, 1, 2, 1]):
        send(cluster[node].connect(), "pinned/in", {"v": value})
    assert rows(out, 2) == [{"v": 1}, {"v": 3}]
    assert rule_status(cluster[0], "pinned")["node"] == "n2"


def test_a_rule_file_that_every_node_has_makes_one_rule(cluster):
    out = subscriber(cluster[2], "filed/out")
    for value, node in enumerate(cluster):
        send(node.connect(), "filed/in", {"v": value})
        assert rows(out, 1) == [{"v": value}]


def test_a_shared_subscription_gets_each_row_once(cluster):
    members = [subscriber(node, "$share/g/dealt/out") for node in (cluster[1], cluster[1], cluster[2])]
    plain = subscriber(cluster[2], "dealt/out")
    sql(cluster[0], "CREATE RULE dealt AS SELECT v FROM topic('dealt/in') INTO topic('dealt/out', qos => 1)")
    sent = [{"v": v} for v in range(10)]
    send(cluster[0].connect(), "dealt/in", *sent)
    assert rows(plain, 10) == sent
    assert in_one_order(rows(members[0], 5) + rows(members[1], 5)) == sent
    assert members[2].messages.empty()


def test_an_empty_retained_message_takes_a_row_out_of_a_table(cluster):
    out, publisher = subscriber(cluster[0], "named/out"), cluster[2].connect()
    sql(cluster[1], """CREATE TABLE names AS SELECT k, name FROM topic('name/{k}') KEY k;
        CREATE RULE named AS SELECT name FROM topic('named/in') LEFT JOIN names USING (k)
        INTO topic('named/out', qos => 1)""")
    for payload, name in [('{"name": "pump"}', "pump"), ("", None)]:
        publisher.publish("name/a", payload, retain=True)
        send(publisher, "named/in", {"k": "a"})
        assert rows(out, 1) == [{"name": name}]
        wait_for(lambda: len(sql(cluster[0], "SELECT * FROM names")) == (1 if name else 0))


def test_a_live_select_reads_another_nodes_messages_and_a_rules_output(cluster):
    sql(cluster[0], "CREATE RULE live AS SELECT v + 1 AS v FROM topic('live/in') INTO topic('live/out')")
    filters = cluster[2].view_of(cluster[1])["filters"]
    with request(cluster[1], "POST", "/api/v1/sql", "SELECT v FROM topic('live/+') LIMIT 2") as reply:
        wait_for(lambda: cluster[2].view_of(cluster[1])["filters"] > filters)
        send(cluster[2].connect(), "live/in", {"v": 1})
        assert in_one_order(json.loads(line) for line in reply if line.strip()) == [{"v": 1}, {"v": 2}]


def test_a_program_that_cannot_start_shows_in_the_status_and_holds_only_its_rule(cluster):
    out = subscriber(cluster[0], "tallied")
    sql(cluster[0], """CREATE STREAM sensed AS SELECT device, value FROM topic('sensed');
        CREATE RULE stuck AS SELECT * FROM broken(sensed) INTO topic('never');
        CREATE RULE tallied AS SELECT total FROM tally(sensed) INTO topic('tallied', qos => 1)""")
    send(cluster[1].connect(), "sensed", {"device": "a", "value": 2})
    assert rows(out, 1) == [{"total": 2}]
    wait_for(lambda: rule_status(cluster[2], "stuck")["state"] == "restarting")
    assert "exited with status 1" in str(rule_status(cluster[2], "stuck")["why_quiet"])
    sql(cluster[1], "DROP RULE stuck")


def test_a_slow_operator_scales_out_and_counts_stay_exact(cluster):
    out, texts = subscriber(cluster[0], "slow/#"), paragraphs(300, seed=1)
    sql(cluster[0], f"""CREATE STREAM words AS {WORDS};
        CREATE RULE slow AS SELECT word, count(*) AS n FROM wait(words, ms => 3) GROUP BY word
        INTO topic('slow/{{word}}', qos => 1)""")
    cluster[1].connect().publish_all("text", texts)
    assert_counts_each_word_once(out, texts)
    assert len([each for each in operators(cluster[2], "slow") if "scaled out" in each["why"]]) > 1
