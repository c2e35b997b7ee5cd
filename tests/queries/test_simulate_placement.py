"""`weir simulate placement`, and the files that it reads."""
import random
import xml.etree.ElementTree

import pytest
from running import parse_lines, weir

QUICK = ["--queries", 30, "--runs", 1]
PLACES = random.Random(1).sample(range(300), 7)
CELLS = [[f"{abs(a - b) + 1.5}" if a != b else "0" for b in PLACES] for a in PLACES]


def table(separator="\t", rows=CELLS):
    return "".join(separator.join(row) + "\n" for row in rows)


def labelled(names):
    return [["", *names], *([name, *row] for name, row in zip(names, CELLS))]


def simulate(folder, text, *flags):
    (folder / "matrix").write_text(text, newline="")
    return weir(folder, "simulate", "placement", "--latency", "matrix", "--json", *QUICK, *flags)


def test_penalties_on_a_star_are_those_worked_out_by_hand(tmp_path):
    # Five nodes all 10 ms apart. At a producer: 3 * 2 + 1. At the consumer: 4 * 2.
    done = simulate(tmp_path, table(rows=[["0" if a == b else "10" for b in range(5)] for a in range(5)]))
    rows = {row["strategy"]: row for row in parse_lines(done.stdout)}
    assert list(rows) == ["weir", "relaxation", "producer", "consumer", "random", "optimal"]
    assert [rows[name]["usage_penalty"] for name in ("weir", "producer")] == [0, 0]
    assert rows["consumer"]["usage_penalty"] == round(1 / 7, 4)
    assert [rows[name]["delay_stretch"] for name in ("weir", "consumer")] == [2, 1]


def test_a_matrix_reads_the_same_however_it_was_saved(tmp_path):
    expected = simulate(tmp_path, table()).stdout
    assert len(parse_lines(expected)) == 6
    for text in (
        table("   "), table(","), table(", "), table(";").replace(".", ","), table(" ").replace(".", ","),
        "\ufeffRound trips, in ms\r\n\r\n" + table(",").replace("\n", ",\r\n") + ",,,\r\n",
        table(",", labelled([f'"site {i}, north"' for i in range(7)])),
        table(",", labelled([str(i) for i in range(7)])),
        table(";", [["NA" if cell == "0" else cell for cell in row] for row in CELLS]),
        table("\t", [["" if cell == "0" else cell for cell in row] for row in CELLS]),
    ):
        done = simulate(tmp_path, text)
        assert (done.stdout, done.stderr) == (expected, ""), text


@pytest.mark.parametrize("column", [0, 6])
def test_an_empty_column_is_a_node_that_nobody_reached(tmp_path, column):
    blank, zero = (simulate(tmp_path, table(",", [row[:column] + [cell] + row[column + 1:] for row in CELLS]))
                   for cell in ("", "0"))
    assert blank.stdout == zero.stdout != ""


@pytest.mark.parametrize("text, message", [
    (table(rows=CELLS[:3] + [CELLS[3][:-1]] + CELLS[4:]), "matrix:4: the matrix is ragged"),
    (table(rows=[CELLS[0] + ["9"]] + CELLS[1:]), "matrix:1: the matrix is ragged"),
    ("0 1\n1 0 2\n2 1 0\n", "matrix:1: the matrix is ragged"),
    (table(rows=CELLS[:-1]), "not square"),
    (table(rows=CELLS[:2] + [["12ms", *CELLS[2][1:]]] + CELLS[3:]), "matrix:3: '12ms' in column 1"),
    (table(",", labelled("abcdefg")).replace("a,0,", "a,#REF!,"), "matrix:2: '#REF!' in column 2"),
    ("0 0 0\n" * 3, "too many round trips are missing"),
    ("\n", "empty"),
])
def test_a_bad_matrix_is_refused_with_the_cause(tmp_path, text, message):
    done = simulate(tmp_path, text)
    assert done.returncode == 2 and message in done.stderr and not done.stdout


@pytest.mark.parametrize("flags", [["--reuse", 3], ["--decompose"]])
def test_reuse_and_decomposition_save_and_are_drawn(tmp_path, flags):
    off, on = parse_lines(simulate(tmp_path, table(), "--svg", "out.svg", *flags).stdout)
    assert on["usage"] < 0.8 * off["usage"]
    assert xml.etree.ElementTree.parse(tmp_path / "out.svg").getroot().tag.endswith("svg")
