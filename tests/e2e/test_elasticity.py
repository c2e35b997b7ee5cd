"""Rules with a latency in a running server, and the simulator's command."""
import json
import math
import statistics
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import WEIR, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"
# No machine meets a microsecond, so any steady load makes the controller want more replicas.
HEAVY = """CREATE RULE heavy AS
  SELECT r.k AS k, max(r.n) AS n, count(*) AS size, median(r.x) AS middle
  FROM topic('in'), unnest(readings) AS r GROUP BY r.k, hop(rows => 500, every => 10)
  INTO {} WITH (latency => '1us');"""
LIGHT = """CREATE RULE light AS SELECT k, count(*) AS n FROM topic('in/{k}') GROUP BY k
  INTO topic('out') WITH (latency => '10s');"""
KEYS = 20


def weir(*args, **options):
    return subprocess.run([WEIR, *map(str, args)], capture_output=True, text=True, timeout=300, **options)


def elastic(server, rule):
    return json.loads(server.http(f"/api/v1/rules/{rule}"))["elastic"]


def replicas(server):
    return elastic(server, "heavy")["operators"][0]["replicas"]


def block(number):
    """Rows 50 * number + 1 to 50 * (number + 1) of every key."""
    steps = range(50 * number + 1, 50 * number + 51)
    return json.dumps({"readings": [{"k": k, "n": n, "x": n + k} for n in steps for k in range(KEYS)]})


class Feeder:
    def __init__(self, client, blocks=0):
        self.client, self.blocks = client, blocks

    def until(self, condition):
        def feed():
            self.client.publish_all("in", [block(self.blocks + i) for i in range(4)])
            self.blocks += 4
            return condition()
        return wait_for(feed)


def test_replicas_follow_the_load_and_each_change_is_explained(serve, connect):
    server = serve("r.sql", "--threads", 4, files={"r.sql": HEAVY.format("topic('out')")},
                   config="[elastic]\nmax_replicas = 3")
    Feeder(connect(server.port)).until(lambda: replicas(server) == 3)
    report = weir("status", "heavy", "--data", server.data).stdout
    assert "-> 3" in report and "rows/s are expected" in report and "cannot be met" in report
    assert server.metric('weir_rule_reconfigurations_total{rule="heavy",operator="0"}') >= 1

    wait_for(lambda: replicas(server) == 1)
    changes = elastic(server, "heavy")["operators"][0]["changes"]
    assert max(change["to"] for change in changes) == 3
    assert all(change["reason"] for change in changes)


def test_a_crash_while_rescaling_loses_and_repeats_nothing(serve, connect):
    server = serve("r.sql", "--threads", 4, files={"r.sql": HEAVY.format("file('out.jsonl')")})
    blocks = 0
    for _ in range(2):
        feeder = Feeder(connect(server.port), blocks)
        feeder.until(lambda: "goes from 1 to" in server.log())
        server.kill()
        blocks = feeder.blocks
        server.start()

    expected = [(k, n) for k in range(KEYS) for n in range(500, 50 * blocks + 1, 10)]
    output = server.folder / "out.jsonl"
    wait_for(lambda: output.exists() and output.read_bytes().count(b"\n") >= len(expected))
    rows = sorted(map(json.loads, output.read_text().splitlines()), key=lambda row: row["k"])
    assert [(row["k"], row["n"]) for row in rows] == expected
    assert all(row["size"] == 500 and row["middle"] == row["n"] + row["k"] - 249.5 for row in rows)


def test_rules_can_come_and_go_while_they_are_controlled(server, connect):
    client = connect(server.port)
    for _ in range(2):
        server.http("/api/v1/sql", LIGHT.replace("CREATE", "CREATE OR REPLACE"))

        def measured():
            client.publish("in/a", "1")
            return elastic(server, "light")["operators"][0]["measured_latency_ms"]
        wait_for(measured)
    assert server.metric('weir_rule_replicas{rule="light",operator="0"}') == 1
    server.http("/api/v1/sql", "DROP RULE light")
    assert "weir_rule_replicas" not in server.http("/metrics")


@pytest.fixture
def sysfs(tmp_path):
    policy = tmp_path / "sys/devices/system/cpu/cpufreq/policy0"
    policy.mkdir(parents=True)
    (policy / "scaling_min_freq").write_text("1200000\n")
    (policy / "scaling_max_freq").write_text("2000000\n")
    config = f"[elastic]\nstrategy = 'lat-power'\nsysfs = '{tmp_path}/sys'\n"
    return config, (policy / "scaling_max_freq").read_text


def test_frequency_is_restored_after_a_stop_and_after_a_crash(serve, sysfs):
    config, cap = sysfs
    server = serve("r.sql", files={"r.sql": LIGHT}, config=config + "control_frequency = true")
    wait_for(lambda: cap() == "1200000\n")
    assert elastic(server, "light")["power_source"] == "modelled"
    assert server.stop() == 0 and cap() == "2000000\n"

    server.start()
    wait_for(lambda: cap() == "1200000\n")
    server.kill()
    (server.folder / "weir.toml").write_text(config)
    server.start()
    assert cap() == "2000000\n"
    assert "control_frequency" in server.log() and elastic(server, "light")["strategy"] == "lat-node"


def test_power_comes_from_rapl_where_there_is_one(serve, sysfs, tmp_path):
    zone = tmp_path / "sys/class/powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    for name, text in {"name": "package-0", "max_energy_range_uj": "1000000", "energy_uj": "5"}.items():
        (zone / name).write_text(text + "\n")
    server = serve("r.sql", files={"r.sql": LIGHT}, config=sysfs[0])
    wait_for(lambda: elastic(server, "light")["power_source"] == "rapl")
    assert server.metric("weir_power_watts") == 0


def test_the_trading_example_fits_what_python_fits(tmp_path):
    capture = subprocess.check_output([EXAMPLES / "trading_quotes.py", "--quotes", "60000"], text=True)
    (tmp_path / "quotes.jsonl").write_text(capture)
    run = weir("run", EXAMPLES / "trading.sql", "--replay", tmp_path / "quotes.jsonl")
    fits = [line["row"] for line in map(json.loads, run.stdout.splitlines()) if line["target"] == "trends/S0"]

    messages = map(json.loads, capture.splitlines())
    quotes = [json.loads(message["payload"]) for message in messages if message["topic"] == "quotes/S0"]
    assert len(fits) == (len(quotes) - 1000) // 25 + 1 > 10, run.stderr
    for index, fit in enumerate(fits):
        window = quotes[25 * index:25 * index + 1000]
        prices = [(quote["bid"] + quote["ask"]) / 2 for quote in window]
        line = statistics.linear_regression([quote["seconds"] for quote in window], prices)
        assert (fit["slope"], fit["intercept"], fit["typical"]) == pytest.approx(
            (line.slope, line.intercept, statistics.median(prices)))


def simulate(folder, trace, *args):
    (folder / "trace").write_text(trace)
    return weir("simulate", "elastic", "--trace", "trace", "--json", *args, cwd=folder)


def test_the_simulator_reads_both_forms_of_trace(tmp_path):
    rates = [round(500 + 300 * math.sin(second / 9)) for second in range(60)]
    counted = simulate(tmp_path, "60\n" + "".join(f"{i} {rate}\n" for i, rate in enumerate(rates)))
    sheet = "when;Rides\r\n" + "\r\n".join(f"noon;{rate},0" for rate in rates)
    table = simulate(tmp_path, sheet, "--svg", "a.svg")
    assert counted.stdout == table.stdout, table.stderr
    runs = {run["strategy"]: run for run in map(json.loads, table.stdout.splitlines())}
    assert list(runs) == ["predictive", "lat-power", "rules", "congestion", "ds2", "headroom", "peak"]
    assert [runs["peak"][name] for name in ("violations", "reconfigurations", "mean_replicas")] == [0, 0, 12]
    assert "predictive" in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()


def test_the_simulator_names_a_hot_key(tmp_path):
    (tmp_path / "keys").write_text("101 1\n0 0.5" + " 0.005" * 100)
    run = json.loads(simulate(tmp_path, "value\n" + "1\n" * 60, "--keys", "keys").stdout.splitlines()[0])
    assert run["cause"] == "hot key" and run["reconfigurations"] <= 2


@pytest.mark.parametrize("trace, complaint", [
    ("", "is empty"), ("value\n", "no rates"), ("3\n0 5\n1 6\n", "announces 3"),
    ("2\n1 5\n0 6\n", "must rise"), ("t,value\n0,5\n1,lots\n", "trace:3"), ("t,value\n0,-5\n", "'-5'"),
    ("t,a,b\n1,2,3\n", "--column")])
def test_the_simulator_refuses_a_bad_trace(tmp_path, trace, complaint):
    run = simulate(tmp_path, trace)
    assert run.returncode == 2 and complaint in run.stderr
