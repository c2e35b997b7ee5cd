"""What `weir offload p4` writes and refuses. tests/p4 runs it in a switch."""
import subprocess

import pytest

from harness import PATIENCE, WEIR

INSTANCES = ", ".join(f'"10.0.0.{i}:7000"' for i in range(2, 7))
CONFIG = f'[offload]\nswitch = "10.0.0.254"\ninstances = [{INSTANCES}]'


def rule(stream, window="hop(rows => 4, every => 1)", address="10.0.0.1:9000", v="i32"):
    return (f"CREATE RULE r{stream} AS SELECT k, sum(v) "
            f"FROM udp('{address}', layout => 'stream u8, k u16, v {v}') "
            f"WHERE stream = {stream} GROUP BY k, {window} INTO topic('out') WITH (instances => 5);\n")


@pytest.fixture
def p4(tmp_path):
    def run(rules, *args, status=0):
        (tmp_path / "rules.sql").write_text(rules)
        (tmp_path / "weir.toml").write_text(CONFIG)
        done = subprocess.run([WEIR, "offload", "p4", "rules.sql", "-c", "weir.toml", *args], cwd=tmp_path,
                              capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == status, done.stderr
        return done.stderr
    return run


def commands(tmp_path, name):
    return [line.split() for line in (tmp_path / "weir-p4" / name).read_text().splitlines()]


def test_the_published_example_gets_its_multicast_groups(p4, tmp_path):
    assert "rule r1: its splitter runs in the switch" in p4(rule(1))
    entries = commands(tmp_path, "entries.txt")
    port_of_node = [words[2] for words in entries if words[0] == "mc_node_create"]
    groups = {}
    for _, group, node in (words for words in entries if words[0] == "mc_node_associate" and words[1] != "1"):
        # Instance 0 is on port 2.
        groups[group] = groups.get(group, "") + str(int(port_of_node[int(node)]) - 2)
    assert sorted(groups.values()) == ["0", "01", "012", "0123", "1234", "2340", "3401", "4012"]


def test_changes_touch_only_the_streams_that_came_and_went(p4, tmp_path):
    p4(rule(1) + rule(2))
    before, program = commands(tmp_path, "entries.txt"), (tmp_path / "weir-p4/weir.p4").read_text()
    p4(rule(2) + rule(1), "--since", "weir-p4")
    assert commands(tmp_path, "changes.txt") == []

    p4(rule(2) + rule(3), "--since", "weir-p4")
    changes = commands(tmp_path, "changes.txt")
    assert [words[:2] for words in changes] == [
        ["table_add", "Inbound.filter.terms"], ["table_add", "Inbound.streams"],
        ["table_delete", "Inbound.streams"], ["table_delete", "Inbound.filter.terms"]]
    assert commands(tmp_path, "entries.txt") == before + changes
    assert (tmp_path / "weir-p4/weir.p4").read_text() == program

    assert "need another program" in p4(rule(2, v="u8"), "--since", "weir-p4", status=2)
    assert "pass everything on" in p4("SELECT * FROM udp('10.0.0.1:9000')", "--since", "weir-p4")
    assert commands(tmp_path, "changes.txt")[0] == ["table_delete", "Inbound.source", "0"]

    (tmp_path / "weir-p4/entries.txt").write_text("table_delete Inbound.streams 7\n")
    assert "line 1 is not a command that Weir wrote" in p4(rule(1), "--since", "weir-p4", status=2)


def test_windows_by_arrival_time_stay_in_the_server(p4):
    assert "the switch only filters, since its windows go by arrival time" in p4(rule(1, "tumble('1s')"))


@pytest.mark.parametrize("rules, args, message", [
    (rule(1) + rule(2), ["--cells", "1024"], "table of 1024 state cells is full"),
    (rule(1), ["--keys", "1000"], "a power of two"),
    (rule(1), ["--host", "10.0.0.1,one"], "give IP,PORT[,MAC]"),
    (rule(1), ["--host", "10.0.0.254,9"], "an address that no host has"),
    (rule(1, address="0.0.0.0:9000"), [], "give --server-address"),
    (rule(1, address="[::1]:9000"), [], "not an IPv4 address"),
    (rule(1) + rule(2, address="10.0.0.1:9001"), [], "choose with --address"),
    ("SELECT * FROM topic('a')", [], "no rule reads udp()")])
def test_refusals(p4, tmp_path, rules, args, message):
    assert message in p4(rules, *args, status=2)
    assert not (tmp_path / "weir-p4").exists()
