"""Runs the cases in cases/*.txt through `weir run`.

A case is a line `== title`, its SQL, and then any of these sections. Those above a file's first case are
shared by all of its cases.

  > file NAME    an input file
  > capture      messages for --replay, a line each: arrival in epoch seconds, topic, payload
  > stdin        standard input
  > flags ...    more arguments
  > rows A, B    the answer in order: these columns, and a line of JSON values per row; @12 is a time
  > json         the answer as whole objects
  > text         the answer exactly as printed
  > wrote NAME   a file that must have been written
  > stderr       patterns that must each be found; with none, stderr must be empty
  > error        the same, and the exit status is 2
  > status N     any other exit status
"""
import json
import pathlib
import re
import shlex

import pytest

from running import assert_alike, iso, parse_lines, weir, write_lines


def sections_of(text):
    """{(kind, argument): body}, with the text above the first section as ("sql", "")."""
    first, *rest = re.split(r"^> (\w+) *(.*)\n", text, flags=re.M)
    sections = {(kind, argument): body for kind, argument, body in zip(rest[::3], rest[1::3], rest[2::3])}
    return {key: body.strip("\n") for key, body in {("sql", ""): first, **sections}.items()}


def read_cases():
    for path in sorted(pathlib.Path(__file__).with_name("cases").glob("*.txt")):
        shared, *rest = re.split(r"^== (.*)\n", path.read_text(encoding="utf-8"), flags=re.M)
        for title, text in zip(rest[::2], rest[1::2]):
            yield pytest.param({**sections_of(shared), **sections_of(text)}, id=f"{path.stem}: {title}")


def parse_values(line):
    def spell(token):
        return json.dumps(iso(float(token[1]))) if token[1] else token[0]
    return json.loads("[" + re.sub(r'"(?:\\.|[^"\\])*"|@([\d.]+)', spell, line) + "]")


def parse_message(line):
    arrival, topic, payload = (line + " ").split(" ", 2)
    return {"tst": float(arrival), "topic": topic, "payload": payload.rstrip()}


def prepare(folder, sections):
    """Writes the inputs, and gives the flags."""
    flags = []
    for (kind, argument), body in sections.items():
        if kind == "file":
            (folder / argument).write_text(body + "\n", encoding="utf-8")
        elif kind == "capture":
            write_lines(folder / "capture.jsonl", map(parse_message, body.splitlines()))
            flags += ["--replay", "capture.jsonl"]
        elif kind == "flags":
            flags += shlex.split(argument)
    return flags


def check(folder, done, kind, argument, body):
    if kind == "rows":
        names = argument.split(", ")
        rows = [dict(zip(names, parse_values(line), strict=True)) for line in body.splitlines()]
        assert_alike(parse_lines(done.stdout), rows)
    elif kind == "json":
        assert_alike(parse_lines(done.stdout), [parse_values(line)[0] for line in body.splitlines()])
    elif kind == "text":
        assert done.stdout.strip("\n") == body
    elif kind == "wrote":
        assert (folder / argument).read_text(encoding="utf-8") == body + "\n"
    elif kind in ("stderr", "error"):
        for pattern in body.splitlines():
            assert re.search(pattern, done.stderr), done.stderr
    else:
        assert kind in ("sql", "file", "capture", "stdin", "flags", "status")


@pytest.mark.parametrize("sections", read_cases())
def test_case(tmp_path, sections):
    kinds = {kind: argument for kind, argument in sections}
    flags = prepare(tmp_path, sections)
    done = weir(tmp_path, "run", sections["sql", ""], *flags, stdin=sections.get(("stdin", ""), ""))
    assert done.returncode == (2 if "error" in kinds else int(kinds.get("status", 0))), done.stderr
    if not kinds.keys() & {"stderr", "error"}:
        assert done.stderr == ""
    if not kinds.keys() & {"rows", "json", "text", "status"}:
        assert done.stdout == ""
    for (kind, argument), body in sections.items():
        check(tmp_path, done, kind, argument, body)
