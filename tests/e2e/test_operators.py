"""Users' own operators: the examples, and programs and plugins that fail in every way."""
import collections
import itertools
import json
import os
import pathlib
import shutil
import signal
import subprocess
import sys

import pytest

from harness import wait_for
from rules import refusal, rows, rows_in_file, rule_status, send, sql, weir

ROOT = pathlib.Path(__file__).resolve().parents[2]
UNRULY = json.dumps([sys.executable, "-S", str(pathlib.Path(__file__).with_name("unruly_operator.py"))])
RULE = "CREATE RULE counts AS SELECT * FROM unruly(topic('in')) INTO topic('out', qos => 1);"
INTO_FILE = RULE.replace("topic('out', qos => 1)", "file('out.jsonl')")
BYSTANDER = "CREATE RULE bystander AS SELECT n FROM topic('in') INTO topic('seen', qos => 1);"


def declare(**settings):
    settings = {"key": "k", "snapshot": True, "deterministic": True, **settings}
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items() if value is not None]
    return "\n".join(["[[operator]]", 'name = "unruly"', f"command = {UNRULY}", *lines, ""])


def compile_plugin(source, library):
    subprocess.run(["cc", "-shared", "-fPIC", "-std=c99", "-Wall", "-Wextra", "-Werror", "-xc", "-",
                    f"-I{ROOT / 'include'}", "-o", library], input=source, text=True, check=True)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples/operators", tmp_path_factory.mktemp("examples") / "operators")
    compile_plugin((folder / "smooth.c").read_text(), folder / "libsmooth.so")
    return folder


@pytest.fixture
def start(serve, connect):
    """Gives a server with these rules and the unruly operator, and a client that hears `out`."""
    def make(rules=RULE, files=None, **settings):
        config = declare(**settings) + '[rules]\ncheckpoint_after = "4KiB"'
        server = serve("rules.sql", config=config, files={"rules.sql": rules, **(files or {})})
        client = connect(server.port)
        client.subscribe("out", 1)
        return server, client
    return make


def run(folder, query, given, *flags, config=None, status=0):
    if config:
        (folder / "weir.toml").write_text(config)
    (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in given))
    done = weir("run", query, "-c", "weir.toml", *flags, cwd=folder, status=status)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def program(server, rule="counts"):
    return rule_status(server, rule)["programs"][0]


def column(found, name):
    return [row[name] for row in found]


def assert_counted_once(found, given):
    """Each row comes once and in order, from a state that has had each earlier row of its key once."""
    assert column(found, "n") == column(given, "n")
    seen = collections.Counter()
    for row in found:
        seen[row["k"]] += 1
        assert row["count"] == seen[row["k"]], row


def is_gone(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_examples_in_a_server_keep_their_state_through_restarts(examples, serve, connect):
    files = {name: (examples / name).read_text() for name in ["rules.sql", "tally.py"]}
    config = (examples / "weir.toml").read_text().replace('"libsmooth', f'"{examples}/libsmooth')
    server = serve("rules.sql", config=config, files=files)
    temps, level = [], None
    for stop in [server.kill, server.stop, server.kill, None]:
        totals, smoothed = connect(server.port), connect(server.port)
        totals.subscribe("totals/a", 1)
        smoothed.subscribe("smoothed/a", 1)
        for temp in range(len(temps), len(temps) + 11):
            temps.append(temp)
            level = temp if level is None else (level + temp) / 2
            send(totals, "plant/a", {"temp": temp})
            assert rows(totals, 1) == [{"device": "a", "count": len(temps), "mean": sum(temps) / len(temps)}]
            assert rows(smoothed, 1) == [{"device": "a", "level": level}]
        if stop:
            sql(server, f"CREATE STREAM synced{len(temps)} AS SELECT 1 AS one FROM topic('x')")
            stop()
            server.start()


@pytest.mark.parametrize("call", ["tally(s, field => 'v')", "op(s, 'tally', field => 'v')",
                                  "OP('Tally', s, field => 'v')", "tally(wait(s, ms => 0), field => 'v')"])
def test_run_gives_rows_in_time_order_to_a_window(examples, call):
    given = [{"device": "a", "t": 1000 + t, "v": t} for t in [12, 1, 11, 2]]
    found, _ = run(examples, "WITH s AS (SELECT * FROM file('in.jsonl', time => t)) "
                   f"SELECT max(total) AS total FROM {call} GROUP BY tumble('10s')", given)
    assert column(found, "total") == [3, 26]


def test_check_prints_the_plan_and_starts_no_program(tmp_path):
    (tmp_path / "down").touch()
    (tmp_path / "weir.toml").write_text(declare())
    assert "operator unruly(*) by k" in weir("check", RULE, "-c", tmp_path / "weir.toml").stdout
    assert "[[operator]]" in weir("check", RULE, status=2).stderr
    for source, message in [("op(topic('a'), 'unrul')", "did you mean 'unruly'"),
                            ("unrul(topic('a'))", "did you mean 'unruly'"),
                            ("op(topic('a'), '/bin/sh')", "there is no operator '/bin/sh'"),
                            ("unruly(topic('a'), 5)", "takes a stream"),
                            ("unruly(5)", "reads a stream"),
                            ("unruly(topic('a'), limit => n)", "a constant is needed"),
                            ("unruly(s)", "operator unruly has the key k, but there is no column")]:
        query = f"WITH s AS (SELECT n FROM topic('a')) SELECT * FROM {source}"
        assert message in weir("check", query, "-c", tmp_path / "weir.toml", status=2).stderr


@pytest.mark.parametrize("config, message", [
    (declare() + declare(), "two operators named 'unruly'"),
    (declare(plugin="x.so"), "either a command or a plugin"),
    (declare(stateless=True), "nothing to take a snapshot of"),
    (declare(snapshot=False, merge=True), "add snapshot = true"),
    (declare().replace('"unruly"', '"topic"'), "built in"),
    ('[[operator]]\nname = "a"\ncommand = "python3 a.py"', "operator a: there is no program 'python3 a.py'"),
    ('[[operator]]\nname = "a"\nplugin = "absent.so"', "absent.so: cannot open shared object"),
], ids=itertools.count())
def test_bad_declarations(tmp_path, config, message):
    (tmp_path / "weir.toml").write_text(config)
    assert message in weir("check", "-c", tmp_path / "weir.toml", status=2).stderr


def test_the_end_of_input_eviction_and_keys_of_several_columns(tmp_path):
    given = [{"k": k, "j": 1} for k in "abab"]
    found, _ = run(tmp_path, "SELECT key, final FROM unruly('in.jsonl') WHERE final > 0", given,
                   config=declare(key=["k", "j"]))
    assert found == [{"key": ["a", 1], "final": 2}, {"key": ["b", 1], "final": 2}]
    found, errors = run(tmp_path, "SELECT keys FROM unruly('in.jsonl') WHERE keys > 0",
                        [{"k": k} for k in range(5000)], "--max-keys", 10, config=declare())
    assert len(found) == 5000 and max(column(found, "keys")) <= 10 + 1024
    assert "4990 idle keys were forgotten" in errors


def test_run_rides_out_a_crash_and_fails_on_one_that_repeats(tmp_path):
    given = [{"n": n, "k": n % 3} for n in range(100)]
    given[60] |= {"do": "crash", "once": "crashed"}
    query = "SELECT * FROM unruly('in.jsonl') WHERE n >= 0"
    found, errors = run(tmp_path, query, given, config=declare())
    assert_counted_once(found, given)
    assert "killed by SIGKILL" in errors
    assert "ZeroDivisionError" in run(tmp_path, query, [{"do": "raise"}], status=1)[1]
    assert "refused 1 row; the last: not this one" in run(tmp_path, query, [{"do": "refuse"}])[1]
    run(tmp_path, query, [{"do": "refuse"}], "--strict", status=1)
    _, errors = run(tmp_path, "SELECT count(*) FROM unruly('in.jsonl', protocol => 7)", given, status=1)
    assert "speaks protocol version 7, and this Weir speaks version 1" in errors


@pytest.mark.parametrize("act, message", [
    ("hang", "no answer within its timeout of 2s"), ("chatter", "not a JSON object"),
    ("bare", 'output goes in {"rows"'), ("twice", "nothing had asked for"),
    ("endless", "longer than its max_line of 64KiB"), ("flood", "max_rows is 100")])
def test_limits(tmp_path, act, message):
    config = declare(timeout="2s", max_line="64KiB", max_rows=100, attempts=1)
    found, errors = run(tmp_path, "SELECT * FROM unruly('in.jsonl')", [{"do": act}], config=config, status=1)
    assert found == [] and message in errors


@pytest.mark.parametrize("deterministic", [True, False])
def test_crashes_of_the_program_and_the_server_lose_and_repeat_nothing(start, connect, deterministic):
    server, client = start(INTO_FILE, deterministic=deterministic)
    given = [{"n": n, "k": n % 7} for n in range(1200)]
    for n in range(50, 1200, 200):
        given[n] |= {"do": "crash", "once": f"crashed{n}"}
    for part, stop in enumerate([server.kill, server.stop, server.kill, None]):
        send(client, "in", *given[300 * part:300 * part + 300])
        rows_in_file(server.folder / "out.jsonl", 300 * part + 100)
        assert server.metric("weir_rule_checkpoints_total") > 0
        if stop:
            stop()
            client = connect(server.start().port)
    wait_for(lambda: '"n":1199' in (server.folder / "out.jsonl").read_text(), "the last row")
    found = rows_in_file(server.folder / "out.jsonl", 1200)
    assert_counted_once(found, given)
    if not deterministic:
        # The state that went on is the one that the output came from.
        luck = collections.Counter()
        for row in found:
            luck[row["k"]] += row["draw"]
            assert row["luck"] == luck[row["k"]]


def test_a_hanging_program_holds_only_its_own_rule(start, connect):
    server, client = start(RULE + BYSTANDER, timeout="1h")
    watcher = connect(server.port)
    watcher.subscribe("seen", 1)
    send(client, "in", {"n": 0, "k": 1})
    assert column(rows(client, 1), "count") == [1]
    [pid] = program(server)["pids"]
    send(client, "in", {"n": 1, "k": 1, "do": "hang", "once": "hung"})
    wait_for((server.folder / "hung").exists, "the hang")
    send(client, "in", {"n": 2, "k": 1})
    assert column(rows(watcher, 3), "n") == [0, 1, 2]
    sql(server, "CREATE RULE another AS SELECT 1 AS one FROM topic('x') INTO topic('y')")
    assert server.reload()
    assert server.metric('weir_operator_backlog_rows{rule="counts",operator="unruly"}') == 2

    # Not even a server that is killed leaves it behind, and the rows that waited are not lost.
    reader = connect(server.port, "reader", persistent=True)
    reader.subscribe("out", 1)
    reader.close()
    server.kill()
    wait_for(lambda: is_gone(pid), "the program's end")
    reader = connect(server.start().port, "reader", persistent=True)
    assert column(rows(reader, 2), "count") == [2, 3]


def test_a_row_that_always_crashes_is_skipped(start):
    server, client = start()
    given = [{"n": n, "k": 1} for n in range(20)]
    send(client, "in", *given[:10], {"k": 1, "do": "raise"}, {"k": 1, "do": "refuse"}, *given[10:])
    assert_counted_once(rows(client, 20), given)
    status = program(server)
    assert (status["state"], status["skipped"], status["refused"]) == ("running", 1, 1)
    assert "exited with status 1; it last said: ZeroDivisionError" in status["last_error"]
    assert server.metric('weir_operator_restarts_total{rule="counts",operator="unruly"}') >= 3
    assert server.metric('weir_rule_dropped_rows_total{rule="counts"}') == 1
    assert "made the program fail 3 times" in weir("status", "counts", "--data", server.data).stdout


def test_a_program_that_cannot_start_backs_off_with_a_bounded_backlog(start):
    server, client = start(backlog="16KiB", files={"down": ""})
    given = [{"n": n, "k": 1} for n in range(500)]
    send(client, "in", *given)
    server.wait_for_log("(?s)restarted in 100ms.*restarted in 200ms.*restarted in 400ms.*restarted in 800ms")
    wait_for(lambda: program(server)["backlog"] + program(server)["overflowed"] == 500, "every row")
    status = rule_status(server, "counts")
    kept = status["programs"][0]["backlog"]
    assert status["state"] == "restarting" and "the database is down" in status["why_quiet"][0]
    assert 50 < kept < 200
    (server.folder / "down").unlink()
    assert_counted_once(rows(client, kept), given[:kept])
    assert rule_status(server, "counts")["state"] == "running"


def test_with_no_snapshots_a_restart_loses_the_state_and_says_so(start):
    server, client = start(snapshot=None, key=None)
    send(client, "in", {"k": 1}, {"k": 2})
    assert column(rows(client, 2), "count") == [1, 2]
    os.kill(program(server)["pids"][0], signal.SIGKILL)
    send(client, "in", {"k": 3})
    assert column(rows(client, 1), "count") == [1]
    assert "lost its state" in rule_status(server, "counts")["why_quiet"][0]


def test_declarations_may_change(start, connect):
    server, client = start()

    def count():
        send(client, "in", {"k": 1, "j": 1})
        return rows(client, 1)[0]["count"]

    assert count() == 1
    [pid] = program(server)["pids"]
    for expected, settings in enumerate([{"timeout": "1m"}, {"attempts": 9}], 2):
        (server.folder / "weir.toml").write_text(declare(**settings))
        assert server.reload()
        assert count() == expected and pid not in program(server)["pids"]
    (server.folder / "weir.toml").write_text(declare(key="j"))
    assert server.reload()
    assert count() == 1
    assert "come from topic()" in refusal(server, "WITH s AS (SELECT 1 AS j) SELECT * FROM unruly(s)")
    server.kill()
    (server.folder / "weir.toml").write_text("")
    (server.folder / "rules.sql").write_text("")
    server.start().wait_for_log("dropped rule counts")


def test_its_output_feeds_windows_and_other_rules(start):
    rules = """CREATE RULE counts AS SELECT sum(count) AS total FROM unruly(topic('in'))
                 GROUP BY session('1s') INTO topic('middle');
               CREATE RULE onward AS SELECT total FROM topic('middle') INTO topic('out', qos => 1);"""
    _, client = start(rules)
    send(client, "in", *[{"k": 1}] * 4)
    total = 0
    while total < 10:
        total += rows(client, 1)[0]["total"]
    assert total == 10


def test_a_rule_with_a_latency_gets_more_copies_of_a_slow_program(start):
    server, client = start(RULE.replace(";", " WITH (latency => '5ms');"), max_replicas=3)
    given = [{"n": n, "k": n % 31} for n in range(3000)]
    given[2000] |= {"do": "crash", "once": "crashed"}
    send(client, "in", *given)
    assert_counted_once(rows(client, 3000), given)
    assert "to 3 replicas" in server.log()


def test_a_plugin_of_another_abi_is_refused_by_name(tmp_path):
    source = (ROOT / "examples/operators/smooth.c").read_text()
    compile_plugin(source.replace(".abi = WEIR_OPERATOR_ABI", ".abi = 99"), tmp_path / "libnew.so")
    (tmp_path / "weir.toml").write_text('[[operator]]\nname = "newer"\nplugin = "libnew.so"')
    addresses = ["--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    for command in [["check"], ["run", "SELECT 1"], ["serve", *addresses]]:
        errors = weir(*command, "-c", "weir.toml", cwd=tmp_path, status=2).stderr
        assert "operator newer" in errors
        assert "libnew.so was built for ABI version 99, and this Weir has ABI version 1" in errors


def test_a_plugin_is_held_to_what_is_declared_and_may_refuse_its_arguments(examples, tmp_path):
    config = f'[[operator]]\nname = "smooth"\nplugin = "{examples}/libsmooth.so"\nsnapshot = true\n'
    query = "SELECT * FROM smooth('in.jsonl', weight => 2)"
    assert "weight must be above 0" in run(tmp_path, query, [{"value": 1}], config=config, status=1)[1]
    assert "lacks `merge`" in run(tmp_path, query, [], config=config + "merge = true", status=2)[1]


def test_a_plugin_that_crashes_does_not_take_the_server(tmp_path, serve, connect):
    source = (ROOT / "examples/operators/smooth.c").read_text()
    crashing = source.replace("  self->level = isnan", '  puts("noise");\n  if (value == 13) abort();\n'
                              "  self->level = isnan")
    assert crashing != source
    compile_plugin(crashing, tmp_path / "lib.so")
    server = serve(config=f'[[operator]]\nname = "smooth"\nplugin = "{tmp_path}/lib.so"\nsnapshot = true')
    sql(server, "CREATE RULE r AS SELECT level FROM smooth(topic('in'), weight => 0.5) INTO topic('out')")
    client = connect(server.port)
    client.subscribe("out")
    send(client, "in", 8, 13, 4)
    assert column(rows(client, 2), "level") == [8, 6]
    assert "the plugin was killed by SIGABRT" in program(server, "r")["last_error"]
