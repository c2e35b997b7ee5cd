"""`weir run`, `check` and `demo` beyond what a text case can do: size, threads, pipes, terminals."""
import json
import os
import pty
import random
import re
import select
import subprocess

import pytest

from running import PATIENCE, WEIR, query, weir, write_lines

SOURCE = "file('rows.jsonl', time => t, lateness => '20s')"


def numbered(form, count, separator=", "):
    return separator.join(form.format(i=i, next=i + 1) for i in range(count))


def selecting(columns):
    return f"SELECT k AS a0, {columns} FROM 'a.csv'"


TOO_BIG = {
    "joins": ("SELECT 1 FROM 'a.csv' " + numbered("JOIN 'a.csv' t{i} USING (k)", 20000, " "), "200 levels"),
    "subqueries": ("SELECT * FROM " + "(SELECT * FROM " * 5000 + "'a.csv'" + ")" * 5000, "200 levels"),
    "streams of streams": ("CREATE STREAM s0 AS SELECT * FROM 'a.csv';"
                           + numbered("CREATE STREAM s{next} AS SELECT * FROM s{i}", 99, ";"), "64 deep"),
    "doubling": ("WITH s0 AS (SELECT * FROM 'a.csv'), "
                 + numbered("s{next} AS (SELECT * FROM s{i} UNION ALL SELECT * FROM s{i})", 40)
                 + " SELECT * FROM s40", "1000 operators"),
    "doubling aliases": (selecting(numbered("a{i} + a{i} AS a{next}", 60)), "250000 parts"),
    "chained aliases": (selecting(numbered("a{i} + 1 AS a{next}", 4000)), "operations deep"),
    "keys": (f"SELECT 1 FROM 'a.csv' GROUP BY {numbered('k + {i}', 50000)}", "4096 columns"),
    "fields": (f"SELECT 1 FROM 'a.csv' WHERE k IN ({numbered('f{i}', 50000)})", "16384 columns"),
    "partitions": (selecting(numbered("lag(k) OVER (PARTITION BY k + {i})", 2000)), "1000 operators"),
}


@pytest.mark.parametrize("name", TOO_BIG)
def test_sql_past_a_limit_is_refused(tmp_path, name):
    sql, message = TOO_BIG[name]
    (tmp_path / "a.csv").write_text("k\n1\n")
    (tmp_path / "big.sql").write_text(sql)
    done = weir(tmp_path, "run", "big.sql")
    assert done.returncode == 2 and message in done.stderr, done.stderr[:500]


def test_long_sql_within_the_limits_runs(tmp_path):
    (tmp_path / "a.csv").write_text("k\n1\n")
    streams = "CREATE STREAM s0 AS SELECT k FROM 'a.csv';" + numbered(
        "CREATE STREAM s{next} AS SELECT k + 1 AS k FROM s{i};", 60, "")
    joins = numbered("JOIN 'a.csv' t{i} ON t{i}.k < s60.k", 100, " ")
    assert query(tmp_path, f"{streams} SELECT s60.k, t99.k FROM s60 {joins}") == [[61, 1]]


def test_a_join_buffer_has_a_limit(tmp_path):
    messages = [{"tst": t, "topic": "a", "payload": "x" * 10000} for t in range(1, 300)]
    write_lines(tmp_path / "c.jsonl", messages)
    sql = ("SELECT a.value FROM topic('a') a JOIN topic('b') b "
           "ON b.event_time BETWEEN a.event_time AND a.event_time + '1h'")
    done = weir(tmp_path, "run", sql, "--replay", "c.jsonl", "--max-buffer", "1MB", "--strict")
    assert done.returncode == 1 and "waiting for a partner may take 1000000 bytes" in done.stderr, done.stderr


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """A few megabytes, so that it is read in many pieces, with late and broken lines."""
    folder, rng = tmp_path_factory.mktemp("long"), random.Random(1)
    with open(folder / "rows.jsonl", "w") as out:
        for n in range(30000):
            row = {"t": 1000 + n / 10 - rng.random() * 21, "k": rng.randrange(50), "v": rng.random(), "n": n}
            out.write("{broken\n" if n % 7001 == 0 else json.dumps({**row, "note": "x" * 99}) + "\n")
    return folder


@pytest.mark.parametrize("sql", [
    f"SELECT n, v FROM {SOURCE} WHERE v > 0.9",
    f"SELECT k, window_start, avg(v), last(n) FROM {SOURCE} GROUP BY k, hop('1m', every => '20s')",
    "SELECT k, window_start, sum(v) FROM file('rows.jsonl', time => t) GROUP BY k, session('9s')",
    "SELECT k, stddev(v), first(n) FROM 'rows.jsonl' GROUP BY k",
    f"SELECT k, alarm, lag(n) OVER (PARTITION BY k) FROM {SOURCE} ALARM BY k WHEN v > 0.5 FOR '9s'",
    f"SELECT a.n, b.n FROM {SOURCE} a ASOF JOIN {SOURCE} b ON a.k = b.k AND a.t > b.t WHERE a.v > 0.9",
], ids=["filter", "hop", "session", "totals", "alarm", "join"])
def test_threads_change_nothing(long_file, sql):
    one, *more = [weir(long_file, "run", sql, "--threads", threads) for threads in (1, 2, 5)]
    assert one.returncode == 0 and one.stdout.count("\n") >= 50 and "line 7002" in one.stderr
    for other in more:
        assert (other.stdout, other.stderr) == (one.stdout, one.stderr)


def read_until(descriptor, pattern):
    seen = ""
    while not re.search(pattern, seen):
        assert select.select([descriptor], [], [], PATIENCE)[0], seen
        data = os.read(descriptor, 65536)
        assert data, seen
        seen += data.decode()
    return seen


def test_standard_input_gives_rows_before_it_ends():
    sql = "SELECT sum(v) AS s FROM file('-', time => t, lateness => '0s') GROUP BY tumble('10s')"
    pipe = subprocess.PIPE
    with subprocess.Popen([WEIR, "run", sql], stdin=pipe, stdout=pipe, bufsize=0) as run:
        run.stdin.write(b'{"t": 1, "v": 1}\n{"t": 2, "v": 2}\n{"t": 10, "v": 4}\n')
        assert read_until(run.stdout.fileno(), "\n") == '{"s":3}\n'
        assert run.communicate(timeout=PATIENCE)[0] == b'{"s":4}\n' and run.returncode == 0


def test_a_named_pipe_is_opened_only_to_be_read(tmp_path):
    os.mkfifo(tmp_path / "pipe.jsonl")
    sql = "SELECT v FROM 'pipe.jsonl'"
    assert weir(tmp_path, "check", sql).returncode == 0
    with subprocess.Popen(["sh", "-c", """echo '{"v": 1}' > pipe.jsonl"""], cwd=tmp_path) as writer:
        try:
            assert query(tmp_path, sql) == [[1]]
        finally:
            writer.kill()


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


def test_a_terminal_gets_a_table(terminal):
    subprocess.run([WEIR, "run", "SELECT 'pump' AS device, 21.5 AS temp"], stdout=terminal[1], check=True)
    assert re.search(r"device\W+temp\W+pump\W+21\.5", read_until(terminal[0], r"21\.5"))


def test_slow_work_shows_progress_and_then_erases_it(long_file, terminal):
    with subprocess.Popen([WEIR, "run", "SELECT * FROM 'rows.jsonl' WHERE n % 7001 > 0"], cwd=long_file,
                          stdout=subprocess.PIPE, stderr=terminal[1]) as run:
        # Output that is not taken holds the run up, for as long as the bar needs.
        while not select.select([terminal[0]], [], [], 0.1)[0]:
            assert os.read(run.stdout.fileno(), 65536)
        run.communicate(timeout=PATIENCE)
    assert re.search(r"\r\[#* *\] +\d+%  \d+ of \d+ MB\r\x1b\[K", read_until(terminal[0], "unparsable"))


def test_check_prints_the_plan_and_sends_nothing(tmp_path):
    (tmp_path / "rules.sql").write_text(
        "CREATE RULE peak AS SELECT id, max(temp) AS most FROM topic('p/{id}') WHERE on_line = 1\n"
        "GROUP BY id, tumble('1m') INTO file('peaks.csv');")
    done = weir(tmp_path, "check", "rules.sql")
    assert done.returncode == 0 and not (tmp_path / "peaks.csv").exists()
    steps = r"rule peak\n.*peaks.csv.*tumble 1m.*max\(temp\).*p/\{id\}.*where.*on_line"
    assert re.search(steps, done.stdout, re.S)


def test_check_names_the_file_and_the_place_of_an_error(tmp_path):
    (tmp_path / "rules.sql").write_text("-- A comment.\nSELECT rund(x) FROM topic('t');")
    done = weir(tmp_path, "check", "rules.sql")
    assert (done.returncode, done.stdout) == (2, "")
    assert "rules.sql, line 2, column 8" in done.stderr and "did you mean 'round'" in done.stderr
