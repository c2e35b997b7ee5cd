"""Stages find their place between sites whose links are really delayed."""
import collections
import json
import os
import pathlib
import sys

import pytest
from cluster import has_namespaces
from harness import wait_for
from sites import DELAYS_MS, Devices, Sites

pytestmark = pytest.mark.skipif(not (has_namespaces() and os.path.exists("/dev/net/tun")),
                                reason="needs network namespaces and tap devices")

RULE = """CREATE RULE {name} AS
    SELECT device, window_start, count(*) AS n, sum(value) AS total {more} FROM topic('plant/{{device}}')
    GROUP BY device, tumble('2s') INTO topic('{name}', qos => 1)"""
TALLY = f"""
[[operator]]
name = "tally"
command = ["{sys.executable}", "{pathlib.Path(__file__).parents[2] / 'examples/operators/tally.py'}"]
key = ["device"]
deterministic = true
snapshot = true
merge = true
"""


def is_at(node, rule, host):
    return any(each["rule"] == rule and each["node"] == host and "tumble" in each["operator"]
               for each in node.status()["operators"])


def check_every_reading_counts_once(client, sent):
    expected, found, windows = collections.Counter(), collections.Counter(), collections.Counter()
    for device, _, value in sent:
        expected.update({(device, "n"): 1, (device, "total"): value})
    while sum(count for (_, what), count in found.items() if what == "n") < len(sent):
        row = json.loads(client.receive().payload)
        found.update({(row["device"], "n"): row["n"], (row["device"], "total"): row["total"]})
        windows[row["device"], row["window_start"]] += 1
    assert found == expected and set(windows.values()) == {1}


def check_totals_come_from_summaries(client, sent):
    expected, latest, rows = collections.defaultdict(lambda: (0, 0)), {}, 0
    for device, _, value in sent:
        expected[device] = expected[device][0] + 1, expected[device][1] + value
    while sum(count for count, _ in latest.values()) < len(sent):
        row = json.loads(client.receive().payload)
        latest[row["device"]] = row["count"], row["total"]
        rows += 1
    assert latest == expected and rows < len(sent)


def test_a_stage_follows_the_heavy_source_and_one_that_can_merge_is_sent_summaries(tmp_path):
    with Sites(tmp_path, core=1, config=TALLY) as sites:
        hub = sites["n1"]
        consumers = {name: hub.connect() for name in ("whole", "merged", "own")}
        for name, client in consumers.items():
            client.subscribe(name, 1)
        hub.http("/api/v1/sql", RULE.format(name="whole", more=", time_weighted_avg(value) AS mean"))
        hub.http("/api/v1/sql", RULE.format(name="dropped", more=""))
        hub.http("/api/v1/sql", RULE.format(name="merged", more=""))
        hub.http("/api/v1/sql", """CREATE RULE own AS
            SELECT device, count, total FROM tally(topic('plant/{device}')) INTO topic('own', qos => 1)""")
        wait_for(lambda: any(sorted(each["rules"]) == ["dropped", "merged"] and "tumble" in each["operator"]
                             for each in hub.status()["operators"]), "two rules to share a window")

        def is_mapped():
            seen = sites["leaf1"].view_of(sites["leaf2"])
            measured = seen.get("round_trip_ms") or 0
            return measured >= 2 * sum(DELAYS_MS.values()) and abs(seen["predicted_ms"] / measured - 1) < 0.3
        wait_for(is_mapped, "coordinates that fit the delays")

        with Devices(sites, {"leaf1": 400, "leaf2": 20}, devices=2) as devices:
            wait_for(lambda: is_at(hub, "whole", "leaf1"), "the stage to go to leaf1")
            hub.http("/api/v1/sql", "DROP RULE dropped")
            devices.rates = {"leaf1": 20, "leaf2": 400}
            wait_for(lambda: is_at(hub, "whole", "leaf2"), "the stage to follow to leaf2")
            wait_for(lambda: "largest input" in hub.http("/api/v1/sql", "EXPLAIN RULE whole"), "the reason")
            assert "sends summaries" in hub.run("cluster", "status").stdout
        check_totals_come_from_summaries(consumers.pop("own"), devices.sent)
        for client in consumers.values():
            check_every_reading_counts_once(client, devices.sent)
