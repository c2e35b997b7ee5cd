"""The routes that the console stands on, and the demo."""
import base64
import json
import os
import pty
import re
import subprocess
import urllib.parse
import urllib.request

import pytest

from harness import PATIENCE, WEIR, wait_for
from rules import request, send, sql


def get(server, route, **parameters):
    query = urllib.parse.urlencode(parameters, doseq=True, quote_via=urllib.parse.quote)
    return json.loads(server.http(f"/api/v1/{route}?{query}"))


def names(parent):
    return [child["name"] for child in parent["children"]]


def check(server, text):
    return json.loads(server.http("/api/v1/check", text))


def test_the_page_is_open_under_a_strict_policy_and_its_data_is_not(server):
    with request(server, "GET", "/", token="wrong") as page:
        policy = page.headers["Content-Security-Policy"]
        files = re.findall(r'(?:src|href)="([^"]+)"', page.read().decode())
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert files and all(request(server, "GET", f"/{name}", token="wrong").status == 200 for name in files)
    for route in ("overview", "topics", "topic", "alarms", "check"):
        assert request(server, "GET", f"/api/v1/{route}", token="wrong").status == 401


def test_only_a_terminal_is_shown_the_token(server, peers):
    command = server.wait_for_log(r"the console is at .* run: weir (.*)\n")[1]
    printed = subprocess.run([WEIR, *command.split()], capture_output=True, text=True, timeout=PATIENCE)
    assert printed.stdout == f"{server.url}/#token={server.token}\n"
    assert server.stop() == 0 and server.token not in server.log()

    master, slave = pty.openpty()
    peers.process(*server.command(), cwd=server.folder, stderr=slave)
    os.close(slave)
    with open(master) as terminal:
        assert next(line for line in terminal if "console" in line).endswith(f"/#token={server.token}\n")


def test_topics_are_noted_only_once_someone_looks(server, connect):
    client = connect(server.port)
    client.publish("unseen", "1")
    client.publish("site/pump10", "kept", retain=True)
    assert "unseen" not in names(get(server, "topics")["root"])
    client.publish_all("site/pump2", ["1", "2", "3"])
    client.publish("site", b"\xff\x00")
    client.publish("/", "é" * 40_000)
    wait_for(lambda: "" in names(get(server, "topics")["root"]))

    listing = get(server, "topics", open="site")
    site = listing["root"]["children"][1]
    assert (names(site), site["topics"], site["messages"]) == (["pump2", "pump10"], 3, 4)
    assert [child["last"]["payload"] for child in site["children"]] == ["3", "kept"]
    assert base64.b64decode(site["last"]["payload_base64"]) == b"\xff\x00"
    assert not listing["sampling"] and "children" not in listing["root"]["children"][0]
    assert names(get(server, "topics", search="PUMP1")["root"]) == ["site/pump10"]
    large, = get(server, "topic", name="/")["recent"]
    assert (large["cut"], large["size"], set(large["payload"])) == (True, 80_000, {"é"})
    assert request(server, "GET", "/api/v1/topic?name=unseen").status == 404
    assert request(server, "GET", "/api/v1/topics?open_up_to=all").status == 400
    # Looking is not subscribing.
    assert get(server, "overview")["messages_sent"] == 0


@pytest.mark.parametrize("options", ["", "WITH (latency => '50ms')"])
def test_raised_alarms_are_listed_also_after_a_restart(server, connect, options):
    sql(server, f"""CREATE RULE hot AS SELECT device, alarm, temp FROM topic('plant/{{device}}')
                    ALARM BY device WHEN temp > 90 INTO topic('alarms') {options}""")
    client = connect(server.port)
    for number in range(120):
        send(client, f"plant/d{number}", {"temp": 95}, qos=0)
    wait_for(lambda: get(server, "alarms")["raised"] == 120)
    assert len(get(server, "alarms")["alarms"]) == 100
    for number in range(1, 120):
        send(client, f"plant/d{number}", {"temp": 20}, qos=0)
    send(client, "plant/d0", {"temp": 97})

    def listed():
        now = get(server, "alarms")
        return now["raised"], [(each["rule"], each["key"], each["row"]["temp"]) for each in now["alarms"]]
    wait_for(lambda: listed() == (1, [("hot", {"device": "d0"}, 97)]))
    assert server.stop() == 0
    server.start()
    assert listed() == (1, [("hot", {"device": "d0"}, 97)])


def test_a_check_finds_the_place_of_an_error_and_changes_nothing(server):
    text = """CREATE STREAM s AS SELECT 'é' AS e, x FROM topic('a');
              CREATE RULE r AS SELECT x FROM s INTO topic('b')"""

    def part(source, span):
        return source.encode()[span["offset"]:][:span["length"]].decode()
    answer = check(server, text)
    assert answer["ok"] and part(text, answer["statements"][1]["query"]) == "SELECT x FROM s"
    wrong = text.replace("FROM s", "FROM nowhere")
    assert part(wrong, check(server, wrong)["at"]) == "nowhere"
    assert "loop" in check(server, text.replace("topic('b')", "topic('a')"))["error"]
    assert "[allow]" in check(server, "SELECT * FROM 'readings.csv'")["error"]
    assert check(server, "SELECT 1 +")["at"]["offset"] >= 9
    assert sql(server, "SHOW STREAMS; SHOW RULES") == []


def test_the_demo_shows_what_it_promises_and_stops_cleanly(peers):
    demo = peers.process(WEIR, "demo", "--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0", "--for", "2m",
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    command = next(line for line in demo.stderr if "mosquitto_sub" in line)
    status = next(line for line in demo.stderr if " status " in line)
    url, token = next(re.findall(r"(\S+)/#token=(\S+)", line) for line in demo.stderr if "console" in line)[0]
    heard = subprocess.run(command.strip() + " -C 1", shell=True, capture_output=True, text=True,
                           timeout=PATIENCE).stdout
    assert heard.startswith("results/")
    said = subprocess.check_output(status, shell=True, cwd="/", env={"PATH": "/nowhere"}, text=True)
    assert said.startswith("too_hot is running")

    awaited = {"results/too_hot/oven", "results/quiet/chiller", "plant/north/pump1", "grid/feeder2/trip"}
    for line in demo.stdout:
        topic, payload = line.split(" ", 1)
        assert not topic.startswith("plant/") or json.loads(payload)["vibration"] > 8
        awaited.discard(topic)
        if not awaited:
            break
    assert not awaited
    asking = urllib.request.Request(url + "/api/v1/channels", headers={"Authorization": f"Bearer {token}"})
    trips = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asking))[1]
    assert trips["deadline"] == "10ms" and trips["delivered"] > 0
    demo.terminate()
    assert demo.wait(PATIENCE) == 0
