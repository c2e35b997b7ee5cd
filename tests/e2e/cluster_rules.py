"""What the tests of a cluster's rules share."""
import collections
import json
import pathlib
import random
import re
import sys

import rules
from harness import wait_for

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples/operators"
OPERATORS = f"""
[[operator]]
name = "wait"
command = ["{sys.executable}", "{EXAMPLES}/wait.py"]
stateless = true
deterministic = true

[[operator]]
name = "tally"
command = ["{sys.executable}", "{EXAMPLES}/tally.py"]
key = ["device"]
snapshot = true
merge = true

[[operator]]
name = "broken"
command = ["false"]
stateless = true
"""
WORDS = """SELECT word FROM topic('text', format => 'text'),
  unnest(string_split(value, chr(10))) AS line, unnest(regexp_extract_all(lower(line), '[a-z]+')) AS word"""


def sql(node, text, status=200):
    with node.inside():
        return rules.sql(node, text, status)


def paragraphs(count, seed):
    chance = random.Random(seed)
    words = ["".join(chance.choices("abcdef", k=chance.randint(1, 3))) for _ in range(60)]
    return ["\n".join(", ".join(chance.choices(words, k=5)).title() for _ in range(2)) for _ in range(count)]


def assert_counts_each_word_once(subscriber, texts):
    """The subscriber gets 1, 2, 3... for each word, up to the times that it is in the texts."""
    expected = collections.Counter(re.findall("[a-z]+", " ".join(texts).lower()))
    seen = collections.defaultdict(list)
    for row in rules.rows(subscriber, sum(expected.values())):
        seen[row["word"]].append(row["n"])
    assert seen == {word: list(range(1, count + 1)) for word, count in expected.items()}


def operators(node, rule, kind=None):
    return [each for each in node.status()["operators"]
            if rule in each["rules"] and kind in (None, each["operator"])]


def wait_until_running(node, rule):
    wait_for(lambda: all(each["state"] == "keeping up" for each in operators(node, rule)), f"{rule} to run")


def one_node_rows(folder, query, messages):
    """What `weir run` gives for these topics and rows, in one order."""
    capture = folder / "capture.jsonl"
    capture.write_text("".join(json.dumps({"tst": 2e9, "topic": topic, "payload": row}) + "\n"
                               for topic, row in messages))
    return in_one_order(map(json.loads, rules.weir("run", query, "--replay", capture).stdout.splitlines()))


def in_one_order(rows):
    return sorted(rows, key=json.dumps)
