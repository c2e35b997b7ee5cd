#!/usr/bin/env python3
"""Runs one windowed query in Weir and in DuckDB, checks that the answers agree, and compares the cost.

Exits with 1 if the answers differ or a target is missed.
"""

import argparse
import json
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sql_workload import measure, measure_in_turn, peak_private_mib, source, weir_run, write_readings

TUMBLE = "tumble('10s')"
HOP = "hop('10m', every => '10s')"
AGGREGATES = "avg(temp) AS mean, max(temp) AS peak, count(*) AS n"
FILTER = "temp > 20"
# DuckDB is told the schema, so that it spends nothing on guessing one.
SCHEMA = "{ts: 'BIGINT', device: 'VARCHAR', temp: 'DOUBLE', humidity: 'BIGINT', status: 'VARCHAR'}"
DUCKDB_READERS = {
    "jsonl": f"read_json('%s', format = 'newline_delimited', columns = {SCHEMA})",
    "csv": f"read_csv('%s', header = true, auto_detect = false, columns = {SCHEMA})",
}

Answer = dict[tuple[str, str], tuple[float, float, int]]


def weir_query(path: Path, window: str = TUMBLE) -> str:
    rows = f"{source(path)} WHERE {FILTER}"
    return f"SELECT device, window_start, {AGGREGATES} FROM {rows} GROUP BY device, {window}"


def duckdb_tumble(path: Path) -> str:
    rows = DUCKDB_READERS[path.suffix[1:]] % path
    return f"SELECT device, ts // 10000 AS pane, {AGGREGATES} FROM {rows} WHERE {FILTER} GROUP BY ALL"


def duckdb_hop(path: Path) -> str:
    return (
        "SELECT device, pane - back AS pane, sum(mean * n) / sum(n) AS mean, max(peak) AS peak, "
        f"sum(n)::BIGINT AS n FROM ({duckdb_tumble(path)}), range(60) AS panes(back) GROUP BY ALL"
    )


def duckdb_run(duckdb: Path, panes: str, output_format: str) -> list[str]:
    query = f"SELECT device, epoch_ms(pane * 10000) AS window_start, mean, peak, n FROM ({panes})"
    settings = "SET threads = 1; SET preserve_insertion_order = false"
    copy = f"COPY ({query}) TO '/dev/stdout' (FORMAT {output_format})"
    return [str(duckdb), "-no-init", "-c", f"{settings}; {copy}"]


def answer_of(command: list[str], folder: Path) -> Answer:
    output = folder / "answer.jsonl"
    measure(command, output)
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    answer: Answer = {}
    for row in rows:
        start = row["window_start"].replace(" ", "T").rstrip("Z")
        answer[row["device"], start] = (row["mean"], row["peak"], row["n"])
    if not rows or len(answer) != len(rows):
        sys.exit(f"{command[0]} gave no rows, or a window twice")
    return answer


def require_equal(ours: Answer, theirs: Answer) -> None:
    for key in ours.keys() | theirs.keys():
        a, b = ours.get(key), theirs.get(key)
        if a is None or b is None or not math.isclose(a[0], b[0], rel_tol=1e-9) or a[1:] != b[1:]:
            sys.exit(f"the answers differ at {key}: Weir has {a} and DuckDB {b}")


def report(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"{what:<34}{figure:<52}{target:<16}{'met' if met else 'MISSED'}", flush=True)
    return met


@dataclass
class Benchmark:
    weir: Path
    duckdb: Path
    folder: Path
    events: int
    rounds: int

    def check_answers(self, path: Path) -> None:
        for window, panes in ((TUMBLE, duckdb_tumble(path)), (HOP, duckdb_hop(path))):
            expected = answer_of(duckdb_run(self.duckdb, panes, "json"), self.folder)
            for threads in (1, 2):
                ours = answer_of(weir_run(self.weir, weir_query(path, window), threads), self.folder)
                require_equal(ours, expected)
            print(f"{path.name}, {window}: {len(expected):,} rows agree", flush=True)

    def compare_speed(self, kind: str) -> list[bool]:
        path = write_readings(self.folder, kind, self.events)
        self.check_answers(path)
        one, two, hop, *peers = measure_in_turn(
            [
                weir_run(self.weir, weir_query(path)),
                weir_run(self.weir, weir_query(path), threads=2),
                weir_run(self.weir, weir_query(path, HOP)),
                # Weir writes JSON lines; DuckDB is counted with whichever output costs it less.
                duckdb_run(self.duckdb, duckdb_tumble(path), "json"),
                duckdb_run(self.duckdb, duckdb_tumble(path), "csv"),
            ],
            self.rounds,
        )
        ours, theirs = self.events / one.cpu_s / 1e6, self.events / min(peer.cpu_s for peer in peers) / 1e6
        rates = f"{ours / theirs:.2f}x ({ours:.1f} against {theirs:.1f} million a CPU-second)"
        speed_up, hop_cost = one.wall_s / two.wall_s, hop.cpu_s / one.cpu_s
        return [
            report(f"{kind}: against DuckDB", rates, "at least 2x", ours >= 2 * theirs),
            report(f"{kind}: a second thread", f"{speed_up:.2f}x", "at least 1.6x", speed_up >= 1.6),
            report(f"{kind}: cost of hop over tumble", f"{hop_cost:.2f}x", "at most 2x", hop_cost <= 2),
        ]

    def check_memory(self, scale: int) -> bool:
        query = weir_query(write_readings(self.folder, "jsonl", self.events * scale))
        one, two = (peak_private_mib(weir_run(self.weir, query, threads)) for threads in (1, 2))
        figure = f"{one:.1f} MiB on one thread, {two:.1f} on two"
        return report(f"private memory, {scale}x the input", figure, "under 64 MiB", max(one, two) < 64)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("build/release/weir"))
    parser.add_argument("--duckdb", type=Path, required=True, help="DuckDB's command-line program")
    parser.add_argument("--data", type=Path, help="a folder that keeps the input (1.9 GB) for later runs")
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(args.weir, args.duckdb, args.data or Path(scratch), args.events, args.rounds)
        benchmark.folder.mkdir(parents=True, exist_ok=True)
        met = benchmark.compare_speed("jsonl") + benchmark.compare_speed("csv")
        met += [benchmark.check_memory(1), benchmark.check_memory(10)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
