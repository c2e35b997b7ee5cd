"""The console, on a real server."""
import json
import math
import socket
import threading

import pytest
from selenium.webdriver import Keys

from cluster import Cluster
from harness import free_port, wait_for
from rules import rule_status, send, sql

ALARMS = "[aria-label='Active alarms']"
PREVIEW = "[aria-label=Preview]"
TOO_HOT = """CREATE RULE too_hot AS SELECT device, alarm, temp FROM topic('plant/{device}')
             ALARM BY device WHEN temp > 90 INTO topic('alarms')"""


def test_from_a_message_to_a_rule_to_its_alarm(page, server, connect):
    page.open(server)
    assert server.token not in page.driver.current_url
    plant = connect(server.port, "plc-7")
    plant.subscribe("alarms/#")
    page.see("plc-7", "[aria-label=Clients]")
    page.click("Topics")
    page.see("No message has come yet")
    send(plant, "plant/oven", {"temp": 70.5, "door": "shut"})
    page.click("oven")
    page.click("Chart temp")
    page.see("temp 70.5", ".legend")
    send(plant, "plant/oven", {"temp": 72, "door": "shut"})
    page.see("temp 72", ".legend")
    assert page.texts(".plot canvas")

    page.click("New rule from temp")
    page.write_sql(page.sql().replace(" FOR '5s'", ""))
    wait_for(lambda: "FOR" not in page.texts(".editor")[0])
    page.click("Save")
    page.see("Created rule oven_temp")
    page.see("no message has come on plant/oven", "[aria-label=Graph]")
    send(plant, "plant/oven", {"temp": 95})
    assert json.loads(plant.receive().payload)["alarm"] == "raised"
    page.see("1 row", ".arrow")
    page.click("Overview")
    page.see("oven_temp", ALARMS)
    page.see("temp 95", ALARMS)
    assert page.driver.title.startswith("(1)")
    send(plant, "plant/oven", {"temp": 20})
    page.see("No alarm is raised", ALARMS)


def test_a_wrong_token_is_refused_and_the_right_one_can_be_pasted(page, server):
    page.driver.get(f"{server.url}/#token=wrong")
    page.see("The server refused that token")
    assert page.texts("nav") == []
    page.press(server.token, Keys.ENTER)
    page.see("Messages in")
    page.click("Sign out")
    page.see("Sign in", "h1")
    assert page.js("localStorage.length") == 0


def test_topics_are_noted_from_the_moment_of_signing_in(page, server):
    page.driver.get(server.url)
    page.see("Sign in", "h1")
    page.open(server)

    def answers(route):
        return page.js("performance.getEntriesByName(arguments[0]).length", f"{server.url}/api/v1/{route}")
    wait_for(lambda: answers("overview") >= 3)
    assert answers("topics") > 0


def test_a_change_from_elsewhere_shows_but_never_replaces_typing(page, server):
    def replace(limit):
        sql(server, TOO_HOT.replace("CREATE", "CREATE OR REPLACE").replace("90", limit))
        page.see(f"temp > {limit}", "[aria-label=Graph]")
    sql(server, TOO_HOT)
    page.open(server)
    page.click("Rules")
    page.click("too_hot")
    assert "temp > 90" in page.sql()
    replace("91")
    assert "temp > 91" in page.sql()
    page.write_sql(page.sql().replace("91", "50"))
    replace("92")
    assert "temp > 50" in page.sql()
    page.click("Revert")
    assert "temp > 92" in page.sql()


def test_a_preview_tells_rows_from_errors_and_says_when_it_is_behind_the_editor(page, server):
    page.open(server)
    page.click("Rules")
    page.click("New rule")
    page.write_sql("SELECT 'E4' AS error")
    page.see("E4", f"{PREVIEW} td")
    page.write_sql("SELECT 'E4' AS error FROM")
    page.see("the last query that had no error", PREVIEW)


def test_a_sql_error_is_marked_in_place(page, server):
    page.open(server)
    page.click("Rules")
    page.click("New rule")
    page.write_sql("CREATE RULE r AS\nSELECT 'é🌡', rund(temp) AS t FROM topic('a') INTO topic('b')")
    page.see("did you mean 'round'?", "#verdict")
    assert "".join(page.texts(".editor mark")).startswith("rund")
    assert "Line 2" in page.texts("#verdict")[0]
    page.click("Save")
    page.write_sql(page.sql().replace("rund", "round"))
    page.see("No errors", "#verdict")
    assert page.texts(".editor mark") == [] and json.loads(server.http("/api/v1/rules")) == []


def test_a_preview_becomes_a_rule_that_is_paused_and_dropped(page, server, connect):
    plant = connect(server.port)
    page.open(server)
    page.click("Rules")
    page.click("New rule")
    page.write_sql("SELECT device, temp * 2 AS twice FROM topic('plant/{device}')")

    def previewed():
        send(plant, "plant/oven", {"temp": 21})
        return page.texts(f"{PREVIEW} td")[:2] == ["oven", "42"]
    wait_for(previewed)
    page.click("Chart")
    page.see("oven twice 42", ".legend")
    page.click("Make it a rule")
    page.press("doubled")
    page.click("Save")
    page.click("Pause")
    page.see("it is paused", "[aria-label=Graph]")
    assert rule_status(server, "doubled")["state"] == "paused"
    page.click("Drop")
    page.click("Drop it")
    page.see("There are no rules yet")


def test_markup_stays_text(page, server, connect):
    markup = "<img src=x onerror=alert(1)><b>'bold\"<b>"
    sql(server, TOO_HOT)
    page.open(server)
    plant = connect(server.port, markup)
    send(plant, f"plant/{markup}", {"temp": 99, markup: 7, "note": "<script>alert(2)</script>"}, retain=True)

    def stays_text(within):
        page.see(markup, within)
        assert page.texts("main :is(img, script)") == [] and "'bold\"" not in page.texts("b")
    stays_text(ALARMS)
    stays_text("[aria-label=Clients]")
    page.click("Topics")
    page.click(markup)
    page.see("<script>alert(2)</script>", "pre")
    field = '"' + markup.replace('"', '""') + '"'
    page.click(f"Chart {field}")
    page.see("<img src=x", ".legend")
    stays_text(".detail h2")
    page.click(f"New rule from {field}")
    page.click("Save")
    page.see("Created rule")
    send(plant, f"plant/{markup}", {markup: 1})
    page.see("1 read", "[aria-label=Graph]")
    assert "never seen" not in page.texts("[aria-label=Graph]")[0]
    assert page.texts("main :is(img, script)") == []


def test_it_recovers_when_the_server_restarts(page, serve, connect):
    server = serve(http_port=free_port())
    page.open(server)
    page.click("Rules")
    page.click("New rule")
    page.write_sql("SELECT n FROM topic('count')")
    page.see("running", PREVIEW)
    server.kill()
    page.see("The server cannot be reached", "#banner")
    client = connect(server.start().port)

    def previewed():
        send(client, "count", {"n": 1234})
        return "1234" in page.texts(f"{PREVIEW} td")
    wait_for(previewed)
    assert page.texts("#banner") == [""] and page.sql() == "SELECT n FROM topic('count')"


def test_the_keyboard_alone_makes_a_rule(page, server, connect):
    connect(server.port).publish("hall/door", "shut", retain=True)
    page.open(server)
    page.tab_to("nav a[href$=topics]")
    page.press(Keys.ENTER)
    page.tab_to("[role=treeitem]")
    page.press(Keys.ARROW_LEFT)
    assert "door" not in page.texts(".row .name")
    page.press(Keys.ARROW_RIGHT, Keys.ARROW_DOWN, Keys.ENTER)
    page.tab_to("[aria-label='New rule from value']")
    page.press(Keys.ENTER)
    page.tab_to("textarea")
    page.press_control(Keys.ENTER)
    page.see("Created rule door_alarm")
    assert "WHEN value <> 'shut'" in rule_status(server, "door_alarm")["sql"]


def test_every_page_fits_a_phone_and_follows_its_theme(page, serve, connect):
    server = serve(config=f"""[[bridge]]\nname = "cloud"\nurl = "mqtt://127.0.0.1:{free_port()}"\nout = ["#"]
                              [[channel]]\nname = "trips"\ntopics = ["grid/#"]\ndeadline = "10ms"\n""")
    sql(server, TOO_HOT)
    send(connect(server.port), "plant/" + "long" * 30, {"temp": 99, "note": "wide" * 200}, retain=True)
    page.resize(360, 720)
    page.open(server)
    page.see("10 ms", "[aria-label=Channels]")
    page.see("down", "[aria-label=Bridges]")
    for label, shows in [("Overview", "temp 99"), ("Topics", "plant"), ("long" * 30, "Recent messages"),
                         ("Rules", "too_hot"), ("too_hot", "Graph"), ("Cluster", "weir cluster up")]:
        page.click(label)
        page.see(shows, "main")
        assert page.js("document.documentElement.scrollWidth") <= 360, label

    def is_dark():
        return page.js("getComputedStyle(document.documentElement).colorScheme") == "dark"
    page.prefer("dark")
    wait_for(is_dark)
    page.click("Light")
    assert not is_dark()
    page.prefer("light")


def test_a_flood_of_topics_is_sampled_and_the_page_still_answers(page, server, connect):
    page.open(server)
    page.click("Topics")
    page.see("No message has come yet")
    packets = b"".join(b"\x30\x0e\x00\x0bflood/%05d1" % n for n in range(100_000))
    enough = threading.Event()

    def flood():
        with socket.create_connection(("127.0.0.1", server.port)) as raw:
            raw.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
            for _ in range(20):
                raw.sendall(packets)
                if enough.wait(1):
                    return
    sender = threading.Thread(target=flood)
    sender.start()
    try:
        page.see("Sampling", "[role=status]")
        page.click("flood")
        page.see("more: search to find one")
        assert len(page.texts(".row")) < 250
    finally:
        enough.set()
        sender.join()
    client = connect(server.port)
    page.tab_to("input[type=search]")
    page.press("NEEDLE")
    wait_for(lambda: client.publish("flood/needle", "1") or page.texts(".row .name") == ["flood/needle"])


def test_a_cluster_shows_its_nodes_operators_and_flows(page, tmp_path):
    with Cluster(tmp_path, 1, leaves=1) as cluster:
        hub, site = cluster
        sql(hub, TOO_HOT)
        page.open(hub)
        page.click("Cluster")
        page.see("2 of 2 up", "[aria-label=Nodes]")
        page.see("too_hot", "[aria-label=Operators]")
        plant = site.connect()

        def flowing():
            send(plant, "plant/oven", {"temp": 95})
            return "leaf1 → n1" in page.texts("[aria-label='Flows between nodes']")[0]
        wait_for(flowing)
        assert len(page.texts(".map .node")) == 2 and page.texts(".map .link")
        page.click("Overview")
        page.see("oven", ALARMS)


def test_the_map_keeps_the_ratios_of_latencies(page, server):
    page.open(server)

    def lay_out(coordinates):
        points = page.driver.execute_async_script("""const [coordinates, done] = arguments;
            import('./cluster_layout.js').then(({ layOut }) => done(layOut(coordinates, { x: 500, y: 400 })))
            """, coordinates)["points"]
        return [(point["x"], point["y"]) for point in points]
    a, b, c = lay_out([[10, 10, 10], [10, 40, 10], [10, 10, 50]])
    assert math.dist(a, b) / math.dist(b, c) == pytest.approx(3 / 5)
    assert math.dist(a, c) / math.dist(b, c) == pytest.approx(4 / 5)
    a, b, _ = lay_out([[0, 0, 0], [0, 0, 0], [80, 0, 0]])
    assert math.dist(a, b) > 50
