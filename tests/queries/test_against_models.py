"""Each streaming operator against a naive model of its definition, on input that is out of order."""
import bisect
import itertools
import random
import re
import statistics

import pytest

from running import assert_alike, query, write_lines
from streams import KINDS, Stream

AGGREGATES = ("count(*), sum(v), min(v), max(v), avg(v), stddev(v), median(v), count(DISTINCT v), "
              "first(n), last(n), sum(v) FILTER (WHERE v > 3)")
BOUNDS = "epoch(window_start), epoch(window_end)"


@pytest.fixture(params=range(8))
def rng(request):
    return random.Random(request.param)


@pytest.fixture(params=KINDS)
def stream(request, tmp_path, rng):
    return Stream(tmp_path, rng, request.param)


def aggregates(rows):
    values = [row.v for row in rows if row.v is not None]
    high = [value for value in values if value > 3]
    return [len(rows), *(f(values) if values else None for f in (sum, min, max, statistics.fmean)),
            statistics.stdev(values) if len(values) > 1 else None,
            statistics.median(values) if values else None,
            len(set(values)), rows[0].n, rows[-1].n, sum(high) if high else None]


def time_weighted(rows, end):
    known = [row for row in rows if row.v is not None]
    seconds = [[row.v for row in known if row.t <= t][-1] for t in range(known[0].t, end)] if known else []
    return statistics.fmean(seconds) if seconds else None


@pytest.mark.parametrize("more", ["", "array_agg(n), time_weighted_avg(v),"])
def test_time_windows(stream, rng, more):
    size, every = rng.choice([(10, 10), (7, 7), (20, 5), (9, 6), (4, 10)])
    window = f"tumble('{size}s')" if size == every else f"hop('{size}s', every => '{every}s')"
    expected = []
    for (key, rows), start in itertools.product(stream.by_key(), range(0, stream.end + 1, every)):
        if inside := [row for row in rows if start <= row.t < start + size]:
            ordered = [[row.n for row in inside], time_weighted(inside, start + size)] if more else []
            expected.append([key, *ordered, start, start + size, *aggregates(inside)])
    sql = f"SELECT k, {more} {BOUNDS}, {AGGREGATES} FROM s GROUP BY k, {window}"
    assert_alike(stream.run_by_key(sql), expected)


def test_sessions(stream, rng):
    gap, expected = rng.choice([1, 4, 9]), []
    for key, rows in stream.by_key():
        cuts = [0] + [i for i in range(1, len(rows)) if rows[i].t - rows[i - 1].t > gap] + [len(rows)]
        expected += [[key, rows[a].t, rows[b - 1].t + gap, *aggregates(rows[a:b])]
                     for a, b in itertools.pairwise(cuts) if a < b]
    sql = f"SELECT k, {BOUNDS}, {AGGREGATES} FROM s GROUP BY k, session('{gap}s')"
    assert_alike(stream.run_by_key(sql), expected)


def test_count_windows(stream, rng):
    size, every = rng.choice([(1, 1), (4, 4), (6, 2), (6, 4), (2, 5)])
    expected = [[key, *aggregates(rows[first:first + size])]
                for key, rows in stream.by_key() for first in range(0, len(rows) - size + 1, every)]
    sql = f"SELECT k, {AGGREGATES} FROM s GROUP BY k, hop(rows => {size}, every => {every})"
    assert_alike(stream.run_by_key(sql), expected)


@pytest.mark.parametrize("unit", ["ROWS", "RANGE"])
def test_frames(stream, rng, unit):
    back, expected = rng.choice([0, 1, 3, 12]), []
    for key, rows in stream.by_key():
        for i, row in enumerate(rows):
            frame = [each for j, each in enumerate(rows[:i + 1])
                     if (i - j if unit == "ROWS" else row.t - each.t) <= back]
            expected.append([key, *aggregates(frame)])
    calls = AGGREGATES.replace(", ", " OVER w, ") + " OVER w"
    length = back if unit == "ROWS" else f"INTERVAL {back} SECOND"
    sql = f"SELECT k, {calls} FROM s WINDOW w AS (PARTITION BY k ORDER BY t {unit} {length} PRECEDING)"
    assert_alike(stream.run_by_key(sql), expected)


@pytest.mark.parametrize("frame", ["ROWS 40 PRECEDING", "RANGE INTERVAL 60 SECOND PRECEDING", ""])
def test_quantiles_and_distinct_counts_of_long_frames(tmp_path, rng, frame):
    times = list(itertools.accumulate(rng.choice([0, 1, 1, 2, 70 if rng.random() < 0.1 else 1])
                                      for _ in range(600)))
    values = [rng.choice([None, rng.randrange(5), rng.randrange(-100, 100) / 4]) for _ in times]
    write_lines(tmp_path / "rows.jsonl", [{"t": t, "v": v} for t, v in zip(times, values)])
    expected = []
    for i, now in enumerate(times):
        first = max(0, i - 40) if "ROWS" in frame else bisect.bisect_left(times, now - 60) if frame else 0
        inside = sorted(value for value in values[first:i + 1] if value is not None)
        ranked = [f(inside) if inside else None for f in (statistics.median, statistics.median_low, max)]
        expected.append([*ranked, len(set(inside))])
    calls = ["median(v)", "quantile(v, 0.5)", "quantile_cont(v, 1)", "count(DISTINCT v)"]
    sql = ", ".join(f"{call} OVER ({frame})" for call in calls)
    assert_alike(query(tmp_path, f"SELECT {sql} FROM file('rows.jsonl', time => t)"), expected)


def test_functions_of_an_array_beside_its_elements(tmp_path, rng):
    arrays = [[rng.randrange(9) for _ in range(rng.choice([1, 2, 40, 1500]))] for _ in range(20)]
    write_lines(tmp_path / "rows.jsonl", [{"n": n, "d": array} for n, array in enumerate(arrays)])
    sql = ("SELECT list_sum(d) - x, list_max(d) + n, CASE WHEN x > 4 THEN len(d) END, "
           "list_contains(d, x + 1) FROM 'rows.jsonl', unnest(d) AS x")
    expected = [[sum(array) - x, max(array) + n, len(array) if x > 4 else None, x + 1 in array]
                for n, array in enumerate(arrays) for x in array]
    assert_alike(query(tmp_path, sql), expected)


def test_history_functions(stream):
    expected = []
    for key, rows in stream.by_key():
        rows, passed = [row for row in rows if row.v is not None], None
        for i, row in enumerate(rows):
            before = rows[i - 1].v if i > 0 else None
            passes = passed is None or abs(row.v - passed.v) > 3 or row.t - passed.t >= 9
            passed = row if passes else passed
            expected.append([key, rows[i - 2].v if i > 1 else None, row.v != before, passes,
                             next((each.v for each in reversed(rows[:i + 1]) if each.v != 3), None),
                             None if i == 0 else row.v - before if row.v >= before else row.v,
                             None if i == 0 else (row.v - before) % 8])
    calls = ["lag(v, 2)", "changed(v)", "deadband(v, 3, heartbeat => '9s')", "latest(nullif(v, 3))",
             "counter_delta(v)", "counter_delta(v, wrap => 8)"]
    sql = ", ".join(f"{call} OVER (PARTITION BY k)" for call in calls)
    assert_alike(stream.run_by_key(f"SELECT k, {sql} FROM s WHERE v IS NOT NULL"), expected)


def alarm_changes(rows, end, conditions, holds):
    """Goes through every second: its rows, and then its timer."""
    raised, since, latest = False, None, None
    for now in range(rows[0].t, end + 1):
        for row in [row for row in rows if row.t == now] + [None]:
            latest = row or latest
            if row and row.v is not None:
                since = (since or now) if conditions[raised](row.v) else None
            if since and now - since == holds[raised] and (row is None or holds[raised] == 0):
                raised, since = not raised, None
                yield ["raised" if raised else "cleared", now, latest.n]


def test_alarms(stream, rng):
    holds, below = (rng.choice([0, 2, 5]), rng.choice([0, 3])), rng.choice([2, 4])
    expected = [[key, *change] for key, rows in stream.by_key() if rows
                for change in alarm_changes(rows, stream.end, (lambda v: v >= 4, lambda v: v < below), holds)]
    sql = (f"SELECT k, alarm, epoch(event_time), n FROM s ALARM BY k WHEN v >= 4 FOR '{holds[0]}s' "
           f"CLEAR WHEN v < {below} FOR '{holds[1]}s'")
    assert_alike(stream.run_by_key(sql), expected)


def test_silence(stream, rng):
    hold, expected = rng.choice([1, 4, 12]), []
    for key, rows in stream.by_key():
        for row, following in itertools.pairwise(rows + [None]):
            if following.t > row.t + hold if following else stream.end >= row.t + hold:
                expected.append([key, "raised", row.t + hold, row.n])
                expected += [[key, "cleared", following.t, following.n]] if following else []
    sql = f"SELECT k, alarm, epoch(event_time), n FROM s ALARM BY k WHEN SILENT FOR '{hold}s'"
    assert_alike(stream.run_by_key(sql), expected)


def random_pattern(rng, depth=2):
    """One that cannot be empty. It is also a regular expression, which prefers what SQL prefers."""
    if depth == 0:
        return rng.choice("ABC")
    a, b = random_pattern(rng, depth - 1), random_pattern(rng, rng.randrange(depth))
    lazy = rng.choice(["", "", "?"])
    return rng.choice([f"{a} {b}", f"({a} | {b})", f"({a})+{lazy} {b}", f"{a} ({b})*{lazy}",
                       f"({a})?{lazy} {b}", f"({a}){{1,3}}{lazy}", f"{a} ({b})*{lazy} {rng.choice('ABC')}"])


def matches(rows, pattern, within, to_next_row):
    classes = {"A": "[0-3]", "B": "[2-6]", "C": "[0-7N]"}
    regex = re.compile("".join(classes.get(c, c) for c in pattern.replace(" ", "")))
    text, start = "".join("N" if row.v is None else str(row.v) for row in rows), 0
    while start < len(rows):
        found = regex.match(text, start, sum(row.t < rows[start].t + within for row in rows))
        if found:
            yield [rows[start].n, rows[found.end() - 1].n, found.end() - start]
        start = found.end() if found and not to_next_row else start + 1


def test_patterns(stream, rng):
    for _ in range(5):
        pattern, within, to_next_row = random_pattern(rng), rng.choice([None, 3, 12]), rng.random() < 0.4
        # The same conditions, written so that they look back at the match.
        looking_back = rng.choice(["", " AND count(*) > 0"])
        conditions = {"A": "v <= 3" + looking_back, "B": "v BETWEEN 2 AND 6", "C": "true"}
        sql = ("SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k "
               "MEASURES first(n) AS f, last(n) AS l, count(*) AS c "
               f"AFTER MATCH SKIP {'TO NEXT ROW' if to_next_row else 'PAST LAST ROW'} PATTERN ({pattern}) "
               + (f"WITHIN '{within}s' " if within else "") + "DEFINE "
               + ", ".join(f"{name} AS {text}" for name, text in conditions.items() if name in pattern) + ")")
        expected = [[key, *match] for key, rows in stream.by_key()
                    for match in matches(rows, pattern, within or 10**6, to_next_row)]
        assert_alike(stream.run_by_key(sql), expected, sql)


def sides(stream):
    return [row for row in stream.rows if row.n % 2 == 0], [row for row in stream.rows if row.n % 2 == 1]


def joined(stream, join, on):
    sql = (f"SELECT a.n, b.n FROM (SELECT * FROM s WHERE n % 2 = 0) a {join} "
           f"(SELECT * FROM s WHERE n % 2 = 1) b ON a.k = b.k AND {on}")
    return sorted(stream.run(sql), key=str)


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
def test_interval_joins(stream, rng, join):
    low, high = rng.choice([(0, 5), (-4, 4), (-6, -1), (2, 9), (0, 0), (-9, -9), (7, 8)])
    (left, right), expected = sides(stream), []
    for a in left:
        partners = [b.n for b in right
                    if a.k == b.k and low <= b.t - a.t <= high and None not in (a.v, b.v) and a.v <= b.v]
        passed = stream.kind == "finished file" or a.t + max(high, 0) <= stream.end
        expected += [[a.n, n] for n in partners or ([None] if join == "LEFT JOIN" and passed else [])]
    on = f"a.v <= b.v AND b.event_time BETWEEN a.event_time + '{low}s' AND a.event_time + '{high}s'"
    assert joined(stream, join, on) == sorted(expected, key=str)


@pytest.mark.parametrize("sign", [">=", ">"])
def test_asof_joins(stream, sign):
    (left, right), expected = sides(stream), []
    for a in left:
        earlier = [b.n for b in right if a.k == b.k and (b.t < a.t or (sign == ">=" and b.t == a.t))]
        expected.append([a.n, earlier[-1] if earlier else None])
    assert joined(stream, "ASOF LEFT JOIN", f"a.event_time {sign} b.event_time") == sorted(expected, key=str)
