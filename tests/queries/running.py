"""Runs the program that $WEIR names, and compares rows."""
import datetime
import json
import math
import os
import subprocess

WEIR = os.environ.get("WEIR", "weir")
PATIENCE = 120


def weir(folder, *args, stdin=""):
    return subprocess.run([WEIR, *map(str, args)], cwd=folder, input=stdin, capture_output=True,
                          encoding="utf-8", timeout=PATIENCE)


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def query(folder, sql, *flags):
    """The rows of a query that must succeed, each as a list."""
    done = weir(folder, "run", sql, *flags)
    assert done.returncode == 0, done.stderr
    return [list(row.values()) for row in parse_lines(done.stdout)]


def write_lines(path, objects):
    path.write_text("".join(json.dumps(each) + "\n" for each in objects))


def iso(seconds):
    """Epoch seconds as Weir prints a time."""
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)
    return moment.isoformat(timespec="microseconds").rstrip("0").rstrip(".") + "Z"


def alike(a, b):
    """Equal, but for rounding in floats. A boolean is not a number."""
    if isinstance(a, dict) and isinstance(b, dict):
        return alike(list(a.items()), list(b.items()))
    if isinstance(a, (list, tuple)) and isinstance(b, (list, tuple)):
        return len(a) == len(b) and all(map(alike, a, b))
    if {type(a), type(b)} in ({float}, {int, float}):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9)
    return type(a) is type(b) and a == b


def assert_alike(found, expected, context=""):
    if not alike(found, expected):
        assert found == expected, context
        raise AssertionError(f"types or column order differ: {found} {expected} {context}")
