"""Each recipe in examples/ gives the rows that it says, and is listed in the index."""
import pathlib

import pytest

from running import assert_alike, parse_lines, weir

EXAMPLES = pathlib.Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize("name", sorted(path.parent.name for path in EXAMPLES.glob("*/capture.jsonl")))
def test_example(name):
    folder = EXAMPLES / name
    done = weir(folder, "run", "rules.sql", "--replay", "capture.jsonl", "--strict")
    assert done.returncode == 0 and "never seen" not in done.stderr, done.stderr
    assert_alike(parse_lines(done.stdout), parse_lines((folder / "expected.jsonl").read_text()))
    assert f"({name}/rules.sql)" in (EXAMPLES / "README.md").read_text()
