#!/usr/bin/env python3
"""Measures what each SQL operator costs per event, and whether that stays flat at ten times the input.

Prints a Markdown table. Exits with 1 if a cost per event grows by more than a quarter.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from sql_workload import KEYS, measure_in_turn, source, weir_run, write_readings

MOST_GROWTH = 1.25
AGGREGATES = "SELECT device, avg(temp), max(temp), count(*) FROM r GROUP BY device"
BY_DEVICE = "OVER (PARTITION BY device"
# Conditions that few rows meet keep the cost of printing out of the figures.
QUERIES = {
    "Filter alone": "SELECT device, temp FROM r WHERE temp > 99",
    "`GROUP BY`, no window": AGGREGATES,
    "`tumble('10s')`": f"{AGGREGATES}, tumble('10s')",
    "`hop('10m', every => '10s')`": f"{AGGREGATES}, hop('10m', every => '10s')",
    "`session('2s')`": f"{AGGREGATES}, session('2s')",
    "`tumble(rows => 10)`": f"{AGGREGATES}, tumble(rows => 10)",
    "`hop(rows => 100, every => 10)`": f"{AGGREGATES}, hop(rows => 100, every => 10)",
    "`median` in `tumble('1m')`": "SELECT device, median(temp) FROM r GROUP BY device, tumble('1m')",
    "`lag`": f"SELECT device FROM r QUALIFY temp - lag(temp) {BY_DEVICE}) > 90",
    "`deadband`": f"SELECT device FROM r QUALIFY deadband(temp, 90) {BY_DEVICE})",
    "`avg` over 20 rows": f"SELECT device FROM r QUALIFY avg(temp) {BY_DEVICE} ROWS 19 PRECEDING) > 65",
    "`ALARM ... FOR`": "SELECT device, alarm FROM r ALARM BY device WHEN temp > 80 FOR '3s'",
    "`ALARM ... SILENT`": "SELECT device, alarm FROM r ALARM BY device WHEN SILENT FOR '5s'",
    "`MATCH_RECOGNIZE`": (
        "SELECT device, n FROM r MATCH_RECOGNIZE (PARTITION BY device ORDER BY event_time "
        "MEASURES count(H.temp) AS n PATTERN (H{2,} L) WITHIN INTERVAL '30' SECOND "
        "DEFINE H AS H.temp > 70, L AS L.temp < 10)"
    ),
    "Table join": (
        "CREATE TABLE sites AS SELECT device, site FROM 'SITES' KEY device; "
        "SELECT r.device FROM r JOIN sites ON r.device = sites.device WHERE r.temp + sites.site > 105"
    ),
    "Interval join": (
        "SELECT a.device FROM r AS a JOIN (SELECT device FROM r WHERE temp > 99) AS b ON a.device = b.device "
        "AND b.event_time BETWEEN a.event_time AND a.event_time + INTERVAL '2' SECOND"
    ),
    "`ASOF JOIN`": (
        "SELECT a.device FROM r AS a ASOF JOIN (SELECT device, temp FROM r WHERE temp > 90) AS b "
        "ON a.device = b.device AND a.event_time >= b.event_time WHERE a.temp > b.temp + 5"
    ),
    "`unnest` of two elements": "SELECT device FROM r, unnest([temp, humidity]) AS x WHERE x > 99",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("build/release/weir"))
    parser.add_argument("--data", type=Path, help="a folder that keeps the input (0.9 GB) for later runs")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="measure the operators whose names contain this")
    args = parser.parse_args()
    sizes = (args.events, args.events * 10)
    flat = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.data or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        sites = folder / "sites.csv"
        sites.write_text("device,site\n" + "".join(f"dev-{key},{key % 10}\n" for key in range(KEYS)))
        paths = [write_readings(folder, "jsonl", events) for events in sizes]
        streams = [f"CREATE STREAM r AS SELECT * FROM {source(path)}" for path in paths]
        print(f"| Operator | ns an event, of {sizes[0]:,} | Of {sizes[1]:,} |\n|---|---:|---:|")
        for name, query in QUERIES.items():
            if args.only not in name:
                continue
            commands = [weir_run(args.weir, f"{s}; {query.replace('SITES', str(sites))}") for s in streams]
            small, large = (c.cpu_s / n * 1e9 for c, n in zip(measure_in_turn(commands, args.rounds), sizes))
            print(f"| {name} | {small:.0f} | {large:.0f} |", flush=True)
            flat = flat and large <= small * MOST_GROWTH
    return 0 if flat else 1


if __name__ == "__main__":
    sys.exit(main())
