"""Acknowledged input gives the rows of one node, whatever dies or is cut off."""
import shutil

import pytest

from cluster import Cluster, has_namespaces
from cluster_rules import (WORDS, assert_counts_each_word_once, in_one_order, one_node_rows, operators,
                           paragraphs, sql, wait_until_running)
from harness import wait_for
from rules import rows, send

COUNT = f"""CREATE RULE count AS SELECT word, count(*) AS n FROM ({WORDS}) GROUP BY word
  INTO topic('n', qos => 1)"""
MINUTES = "SELECT k, window_start, sum(v) AS s FROM topic('in', time => t) GROUP BY k, tumble('1h')"


class WordCount:
    """Publishes text in portions, and checks all of the counts at the end."""

    def __init__(self, creator, reader):
        self.texts = []
        self.subscriber = reader.connect("reader", persistent=True)
        self.subscriber.subscribe("n", 1)
        sql(creator, COUNT)
        wait_until_running(creator, "count")

    def publish(self, node):
        portion = paragraphs(20, seed=len(self.texts))
        node.connect().publish_all("text", portion)
        self.texts += portion

    def reconnect(self, reader):
        received = self.subscriber.messages

        def keep_in_the_same_queue(paho):
            paho.on_message = lambda _, __, message: received.put(message)
        self.subscriber = reader.connect("reader", persistent=True, prepare=keep_in_the_same_queue)
        self.subscriber.messages = received

    def wait_until_counted(self):
        wait_for(lambda: self.subscriber.messages.qsize() >= 10 * len(self.texts), "the counts")

    def check(self):
        assert_counts_each_word_once(self.subscriber, self.texts)
        assert self.subscriber.messages.empty()


def test_each_weir_is_killed_in_turn(tmp_path):
    with Cluster(tmp_path, 3, leaves=1) as cluster:
        count = WordCount(cluster["n1"], cluster["leaf1"])
        for victim, survivor in [("n1", "n2"), ("n2", "n3"), ("n3", "n1")]:
            count.publish(cluster[victim])
            cluster[victim].kill()
            count.publish(cluster[survivor])
            count.wait_until_counted()
            # The node that stood in may have missed the victim a moment before this one does.
            wait_for(lambda: victim not in [each["node"] for each in operators(cluster[survivor], "count")])
            cluster[victim].start()
            cluster.wait_until_ready()
        count.check()


def test_each_nats_server_is_killed_in_turn_and_then_every_process(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        count = WordCount(cluster["n1"], cluster["n3"])
        for node in cluster:
            count.publish(node)
            node.nats.kill()
            count.publish(node)
            count.wait_until_counted()
            node.nats.start()
            node.nats.wait_until_replicas_are_current()
            cluster.wait_until_ready()
        for node in cluster:
            node.nats.kill()
        count.publish(cluster["n2"])
        assert cluster["n2"].status()["rule_backlog"] == 20
        cluster["n1"].stop()
        cluster["n2"].kill()
        cluster["n3"].stop()
        for node in cluster:
            node.nats.start()
        for node in cluster:
            node.start()
        count.reconnect(cluster["n3"])
        count.check()


def test_a_leaf_with_a_new_disk_feeds_the_rules_again(tmp_path):
    with Cluster(tmp_path, 1, leaves=1) as cluster:
        hub, leaf = cluster
        count = WordCount(hub, hub)
        for _ in range(3):
            count.publish(leaf)
            count.wait_until_counted()
        leaf.kill()
        leaf.nats.kill()
        for folder in ("data", "nats"):
            shutil.rmtree(leaf.folder / folder)
        leaf.nats.start()
        leaf.start()
        cluster.wait_until_ready()
        wait_for(lambda: sql(leaf, "SHOW RULES"), "the rule")
        count.publish(leaf)
        count.check()
        assert "NATS has lost read-" in hub.log()


def test_a_paused_node_is_fenced(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        count = WordCount(cluster["n1"], cluster["n2"])
        [running] = operators(cluster["n2"], "count", "running")
        assert running["node"] == "n1"
        count.publish(cluster["n3"])
        cluster["n1"].pause()
        count.publish(cluster["n3"])
        count.wait_until_counted()
        cluster["n1"].resume()
        count.publish(cluster["n1"])
        count.publish(cluster["n3"])
        count.check()


@pytest.mark.skipif(not has_namespaces(), reason="needs network namespaces")
def test_partitions_lose_nothing_and_a_leaf_keeps_its_own_rules(tmp_path):
    with Cluster(tmp_path, 3, leaves=1, namespaces=True) as cluster:
        hub, leaf = cluster["n2"], cluster["leaf1"]
        count = WordCount(cluster["n1"], hub)
        hours, alarms = hub.connect(), leaf.connect()
        hours.subscribe("hours", 1)
        alarms.subscribe("own", 1)
        sql(hub, f"""CREATE RULE hours AS {MINUTES} INTO topic('hours', qos => 1);
            CREATE RULE own AS SELECT v FROM topic('in', node => 'leaf1') WHERE v = 2 INTO topic('own')""")
        readings = [{"k": "a", "t": 1_700_000_000 + i, "v": 2 ** i} for i in range(3)]
        send(leaf.connect(), "in", readings[0])
        wait_for(lambda: sum(each["rows_out"] for each in operators(hub, "hours", "read")) == 1)
        count.publish(leaf)
        count.wait_until_counted()

        cluster.partition(leaf)
        send(leaf.connect(), "in", readings[1])
        assert rows(alarms, 1) == [{"v": 2}]
        sql(leaf, "CREATE RULE apart AS SELECT v FROM topic('apart') INTO topic('hours', qos => 1)")
        send(hub.connect(), "in", readings[2], {"k": "end", "t": 1_700_100_000, "v": 0})
        count.publish(hub)
        count.wait_until_counted()
        count.publish(leaf)
        assert hours.messages.empty(), "the window waits for the leaf"
        cluster.heal()
        expected = one_node_rows(tmp_path, MINUTES, [("in", row) for row in readings])
        assert in_one_order(rows(hours, 1)) == expected
        wait_for(lambda: "apart" in [rule["name"] for rule in sql(hub, "SHOW RULES")])

        cluster.partition(cluster["n1"])
        count.publish(hub)
        count.wait_until_counted()
        count.publish(cluster["n1"])
        cluster.heal()
        count.check()
