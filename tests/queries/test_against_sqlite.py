"""Random queries over random tables must give what SQLite gives."""
import random
import sqlite3

import pytest

from running import assert_alike, query, write_lines

COLUMNS = ["id", "k", "s", "x", "y", "f"]
QUERIES_PER_SEED = 25


def random_table(rng, rows):
    def maybe(value):
        return None if rng.random() < 0.15 else value
    # Quarters add up exactly, so the order of a sum cannot show.
    return [[number, maybe(rng.randrange(4)), maybe(rng.choice(["", "a", "ab", "Ab", "b c", "zz"])),
             maybe(rng.randint(-9, 9)), maybe(rng.randrange(5)), maybe(rng.randint(-40, 40) / 4)]
            for number in rng.sample(range(1000), rows)]


class Writer:
    """Writes SQL that means the same in both."""

    def __init__(self, rng, tables):
        self.rng, self.tables = rng, tables

    def fill(self, forms, depth):
        parts = {"N": self.number, "S": self.text, "C": self.condition}
        form = self.rng.choice(forms)
        pieces = form.split("$")
        return pieces[0] + "".join(parts[piece[0]](depth - 1) + piece[1:] for piece in pieces[1:])

    def column(self, names):
        return f"{self.rng.choice(self.tables)}.{self.rng.choice(names)}"

    def number(self, depth=2):
        if depth <= 0 or self.rng.random() < 0.3:
            return self.column("kxyf") if self.rng.random() < 0.8 else f"({self.rng.randint(-3, 6)})"
        return self.fill(["($N + $N)", "($N - $N)", "($N * $N)", "($N / 2.0)", "(- $N)", "abs($N)",
                          "coalesce($N, $N)", "nullif($N, $N)", "length($S)", "CASE WHEN $C THEN $N END",
                          "CASE WHEN $C THEN $N ELSE $N END", "CASE $N WHEN $N THEN $N ELSE $N END"], depth)

    def text(self, depth=2):
        if depth <= 0 or self.rng.random() < 0.5:
            return self.column("s") if self.rng.random() < 0.8 else self.rng.choice(["'a'", "'b c'"])
        return self.fill(["($S || $S)", "upper($S)", "lower($S)", "substr($S, 2)", "coalesce($S, $S)",
                          "replace($S, 'a', 'xy')"], depth)

    def condition(self, depth=2):
        forms = [f"($N {sign} $N)" for sign in ("=", "<>", "<", "<=", ">", ">=")]
        forms += ["($S < $S)", "($S = $S)", "($N IS NULL)", "($S IS NOT NULL)", "($N BETWEEN $N AND $N)",
                  "($N IN (1, 2, $N))", "($N NOT IN (0, $N))", "($S LIKE 'a%')", "($N IS DISTINCT FROM $N)"]
        if depth > 0:
            forms += ["($C AND $C)", "($C OR $C)", "(NOT $C)"] * 3
        return self.fill(forms, depth)

    def aggregate(self, framed=False):
        forms = ["count(*)", "count($N)", "sum($N)", "avg($N)", "min($N)", "max($N)"]
        if not framed:
            forms += ["count(DISTINCT $S)", "sum(DISTINCT $N)", "min($S)", "max($S)"]
        call = self.fill(forms, 2)
        # SQLite 3.40 ignores the FILTER of a min or max over a sliding frame.
        if self.rng.random() < 0.7 or (framed and call.startswith("m")):
            return call
        return f"{call} FILTER (WHERE {self.condition(1)})"

    def history(self):
        order = self.rng.choice(["a.id", "a.id", "a.id DESC", f"{self.column('xy')} NULLS LAST, a.id"])
        over = self.rng.choice(["", "PARTITION BY a.k", "PARTITION BY a.s, a.y"]) + f" ORDER BY {order}"
        if self.rng.random() < 0.4:
            call = self.fill(["row_number()", "lag($N)", "lag($S, 2)", "lag($N, 3, $N)"], 2)
            return f"{call} OVER ({over})"
        back = self.rng.choice(["UNBOUNDED", 0, 1, 2, 7])
        return f"{self.aggregate(framed=True)} OVER ({over} ROWS BETWEEN {back} PRECEDING AND CURRENT ROW)"


def random_join(rng):
    both = Writer(rng, ["a", "b"])
    on = rng.choice(["a.k = b.k", "b.s = a.s AND a.y = b.k", "a.x + 1 = b.f", "a.x < b.y - 8"])
    on += rng.choice(["", " AND " + both.condition(1)])
    return both, f"a {rng.choice(['', 'LEFT'])} JOIN b ON {on}"


def random_select(rng):
    """The SQL, and how many columns it gives."""
    shape = rng.choice(["plain", "plain", "groups", "groups", "history", "nested", "union"])
    joins = shape != "history" and rng.random() < 0.4
    writer, source = random_join(rng) if joins else (Writer(rng, ["a"]), "a")
    rest = f"FROM {source}" + rng.choice(["", " WHERE " + writer.condition()])
    if shape == "groups":
        keys = rng.sample([writer.column("ky"), writer.column("s"), f"abs({writer.column('x')})"],
                          rng.randrange(3))
        items = keys + [writer.aggregate(), f"coalesce(sum({writer.number()}), 0) + count(*)"]
        if keys:
            rest += " GROUP BY " + ", ".join(keys) + rng.choice(["", f" HAVING avg({writer.number(1)}) > 0"])
    elif shape == "history":
        items = ["a.id"] + [writer.history() for _ in range(3)]
    else:
        items = [writer.number(3), writer.text(), writer.number(0)]
    named = ", ".join(f"{item} AS c{index}" for index, item in enumerate(items))
    sql = f"SELECT {rng.choice(['', '', 'DISTINCT'])} {named} {rest}"
    if shape == "nested":
        return f"SELECT c1, count(*) AS n, sum(c0) AS total FROM ({sql}) WHERE c2 <> 1 GROUP BY c1", 3
    if shape == "union":
        return f"{sql} UNION ALL SELECT x, s, k FROM b", 3
    return sql, len(items)


def random_query(rng):
    sql, width = random_select(rng)
    order = [f"{number} {rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
             for number in rng.sample(range(1, width + 1), width)]
    return f"{sql} ORDER BY {', '.join(order)}" + rng.choice(["", "", " LIMIT 7", " LIMIT 5 OFFSET 3"])


@pytest.mark.parametrize("seed", range(16))
def test_random_queries(tmp_path, seed):
    rng = random.Random(seed)
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA case_sensitive_like = true")
    for name in "ab":
        rows = random_table(rng, rng.choice([1, 12, 60]))
        write_lines(tmp_path / f"{name}.jsonl", [dict(zip(COLUMNS, row)) for row in rows])
        database.execute(f"CREATE TABLE {name} ({', '.join(COLUMNS)})")
        database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?, ?)", rows)
    for _ in range(QUERIES_PER_SEED):
        sql = random_query(rng)
        streams = (f"CREATE STREAM a AS SELECT * FROM file('a.jsonl'{rng.choice(['', ', time => id'])});"
                   f"CREATE {rng.choice(['STREAM', 'TABLE'])} b AS SELECT * FROM 'b.jsonl';")
        expected = [list(row) for row in database.execute(sql)]
        assert_alike(query(tmp_path, streams + sql), expected, streams + sql)
