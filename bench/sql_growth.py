#!/usr/bin/env python3
"""The same amount of input through queries that get ten times as wide, or look ten times as far back."""
import argparse
import json
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Callable, Iterable

VALUES = 2_000_000
ROWS = 300_000
# A file's name and lines, a query over it, and the one value that this must give.
Job = tuple[str, Iterable[str], str, float]
Case = Callable[[int], Job]
TIMED = "file('in.jsonl', time => t)"


def total_of(columns: Iterable[str], source: str) -> str:
    return f"SELECT list_sum([{', '.join(f'sum({column})' for column in columns)}]) FROM {source}"


def wide_json(size: int) -> Job:
    names = [f"tag{i}" for i in range(size)]
    lines = [json.dumps(dict.fromkeys(names, 1))] * (VALUES // size)
    return "in.jsonl", lines, total_of(names, "'in.jsonl'"), VALUES


def wide_csv(size: int) -> Job:
    names = [f"tag{i}" for i in range(size)]
    lines = [",".join(names)] + [",".join("1" * size)] * (VALUES // size)
    return "in.csv", lines, total_of(names, "'in.csv'"), VALUES


def arrays(size: int) -> list[str]:
    return [json.dumps({"d": [1] * size})] * (VALUES // size)


def subscripts(size: int) -> Job:
    return "in.jsonl", arrays(size), total_of((f"d[{i}]" for i in range(size)), "'in.jsonl'"), VALUES


def unnested(size: int) -> Job:
    return "in.jsonl", arrays(size), "SELECT sum(x / list_avg(d)) FROM 'in.jsonl', unnest(d) AS x", VALUES


def counting() -> Iterable[str]:
    return (f'{{"t":{1_700_000_000 + i},"v":{i}}}' for i in range(ROWS))


def moving(call: str, expected: Callable[[int, int], float]) -> Case:
    """`expected` is the result for a frame from one value to another."""
    return lambda size: (
        "in.jsonl", counting(),
        f"SELECT sum(x) FROM (SELECT {call} OVER (ROWS {size} PRECEDING) AS x FROM {TIMED})",
        sum(expected(max(0, i - size), i) for i in range(ROWS)))


def offset_join(size: int) -> Job:
    sql = f"SELECT count(*) FROM {TIMED} a JOIN {TIMED} b ON b.event_time = a.event_time - '{size}s'"
    return "in.jsonl", counting(), sql, ROWS - size


CASES: dict[str, Case] = {
    "Fields of a JSON record": wide_json, "Columns of a CSV file": wide_csv,
    "Subscripts of an array": subscripts, "Elements beside a function of their array": unnested,
    "Rows in a moving `median`": moving("median(v)", lambda first, last: (first + last) / 2),
    "Rows in a moving `count(DISTINCT)`": moving("count(DISTINCT v)", lambda first, last: last - first + 1),
    "Seconds between the rows of a join": offset_join}


def cpu_seconds(weir: Path, case: Case, size: int, runs: int) -> float:
    name, lines, sql, expected = case(size)
    times = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text("\n".join(lines) + "\n")
        Path(folder, "query.sql").write_text(sql)
        for _ in range(runs):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            answer = subprocess.check_output([str(weir), "run", "query.sql", "--threads", "1"], cwd=folder)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
            if (found := list(json.loads(answer).values())) != [expected]:
                raise SystemExit(f"{sql[:80]} gave {found}, not {expected}")
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("build/release/weir"))
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| CPU seconds | 200 | 2,000 | Ratio |\n|---|---|---|---|")
    for title, case in CASES.items():
        few, many = (cpu_seconds(options.weir.resolve(), case, size, options.runs) for size in (200, 2000))
        print(f"| {title} | {few:.2f} | {many:.2f} | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    main()
