#!/usr/bin/env python3
"""Rewrites the answers in tables/duckdb.txt with DuckDB's own: answers_from_duckdb.py PATH_TO_DUCKDB."""
import json
import pathlib
import re
import subprocess
import sys

TABLE = pathlib.Path(__file__).parent / "tables" / "duckdb.txt"


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def as_literal(kind, text, as_json):
    if text is None:
        return "NULL"
    if kind.endswith("]") or kind.startswith("STRUCT") or (kind == "JSON" and text[0] in "[{"):
        return "JSON " + quoted(as_json)
    if kind == "JSON":
        return quoted(json.loads(text)) if text[0] == '"' else text
    if kind.startswith(("TIMESTAMP", "DATE")):
        moment = text.removesuffix("+00").replace(" ", "T") + ("T00:00:00" if kind == "DATE" else "")
        return "TIMESTAMP " + quoted(moment + "Z")
    if kind in ("INTERVAL", "BLOB"):
        return f"{kind} {quoted(text)}"
    if kind == "VARCHAR":
        return quoted(text)
    return repr(float(text)) if re.match("DECIMAL|DOUBLE|FLOAT", kind) else text


def ask(duckdb, expression):
    query = ("SET TimeZone = 'UTC'; "
             "SELECT typeof(e) AS kind, e::VARCHAR AS text, to_json(e)::VARCHAR AS as_json "
             f"FROM (SELECT {expression} AS e)")
    done = subprocess.run([duckdb, "-json", "-c", query], stdout=subprocess.PIPE, check=True)
    return as_literal(**json.loads(done.stdout)[0])


def main():
    lines = []
    for line in TABLE.read_text().splitlines():
        expression = line.split(" --> ")[0]
        lines.append(f"{expression} --> {ask(sys.argv[1], expression)}" if line and line[0] != "#" else line)
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
