"""Nothing may be lost or repeated, and memory, descriptors and disk must stay flat.

A restart would hide a leak, so the kills are all in the first half, and growth is judged in the second.
"""
import argparse
import collections
import contextlib
import itertools
import json
import os
import random
import tempfile
import threading
import time
from pathlib import Path

import paho.mqtt.client as mqtt

from harness import Client, Server, free_port, wait_for
from raw_mqtt import Raw, packet, publish_packet, text

DEVICES = 50
RULES = """
CREATE RULE totals AS SELECT device, count(*) AS n, sum(v) AS total FROM topic('in/{device}') GROUP BY device
  INTO topic('totals', qos => 2) WITH (latency => '100ms');
CREATE RULE windows AS SELECT device, count(*) AS n FROM topic('in/{device}') GROUP BY device, tumble('2s')
  INTO topic('windows', qos => 2);
CREATE RULE noise AS SELECT id, alarm FROM topic('noise/{id}') ALARM BY id WHEN v > 900 FOR '1s'
  INTO topic('alarms/{id}', retain => true);
"""
CONFIG = """
[[channel]]
name = "urgent"
topics = ["alarms/#"]
deadline = "20ms"

[[bridge]]
name = "hub"
url = "mqtt://127.0.0.1:{hub}"
out = ["in/#"]
max_backoff = "1s"
"""


def keep_releases(paho):
    """At its second try to reconnect, Paho 1.6 would publish again what it has released [MQTT-4.3.3-6]."""
    reset = paho._messages_reconnect_reset_out

    def reset_all_but_releases():
        with paho._out_message_mutex:
            for message in paho._out_messages.values():
                if message.state == mqtt.mqtt_ms_resend_pubrel:
                    message.state = mqtt.mqtt_ms_wait_for_pubcomp
        reset()
    paho._messages_reconnect_reset_out = reset_all_but_releases


def lasting_client(port, name, topics=None):
    """A persistent session that reconnects by itself."""
    def reconnect(paho):
        paho._reconnect_on_failure = True
        paho.reconnect_delay_set(0.2, 0.5)
        keep_releases(paho)
    client = Client(port, name, version=4, persistent=True, prepare=reconnect)
    if topics:
        client.subscribe(topics, 2)
    return client


def visit(port, chance, number):
    """A client with a will and a session of up to two seconds, which leaves in one of three ways."""
    with contextlib.closing(Raw(port, None)) as client:
        expiry = b"\5\x11" + chance.randrange(3).to_bytes(4, "big")
        client.send(packet(0x10, text(b"MQTT") + b"\5\6\0\0" + expiry + text(b"visitor-%d" % number)
                           + b"\0" + text(b"wills") + text(b"gone")))
        client.read()
        topics = b"$where/v > %d/in/#" % chance.randrange(1000) if number % 2 else b"own/%d/#" % number
        client.send(packet(0x82, b"\0\1\0" + text(topics) + b"\1"))
        client.send(b"".join(publish_packet(b"noise/%d" % chance.randrange(500),
                                            b'{"v":%d}' % chance.randrange(1000)) for _ in range(50)))
        client.read()
        client.send(chance.choice([b"\xe0\0", b"", publish_packet(b"cut/short", b"x" * 1000)[:500]]))


def churn(port, stopping, visits):
    chance = random.Random(2)
    for number in itertools.takewhile(lambda _: not stopping.wait(0.02), itertools.count()):
        with contextlib.suppress(OSError, IndexError):
            visit(port, chance, number)
            visits.append(number)


def publish(client, stopping, sent):
    chance = random.Random(3)
    while not stopping.wait(0.05):
        for _ in range(10):
            reading = {"n": len(sent), "device": f"d{chance.randrange(DEVICES)}", "v": chance.randrange(1000)}
            sent.append(reading)
            client.paho.publish(f"in/{reading['device']}", json.dumps({**reading, "pad": "x" * 200}), 2,
                                retain=reading["n"] % 10 == 0)


def usage(server):
    """MiB of memory, descriptors, and MiB on disk."""
    process = Path(f"/proc/{server.process.pid}")
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    stored = sum(each.stat().st_size for each in server.data.iterdir())
    return resident / 2 ** 20, len(os.listdir(process / "fd")), stored / 2 ** 20


def check_flat(name, samples):
    """The peak of the last quarter against that of the second."""
    quarter = len(samples) // 4
    for index, (what, slack) in enumerate([("MiB of memory", 2), ("descriptors", 4), ("MiB on disk", 2)]):
        early, late = (max(each[index] for each in samples[n * quarter:(n + 1) * quarter]) for n in (1, 3))
        print(f"{name}: {early:.1f} {what}, then {late:.1f}")
        assert late <= early * 1.1 + slack, f"{name} grows"


def check_each_once(got, wanted):
    got, wanted = collections.Counter(got), collections.Counter(wanted)
    assert got == wanted, f"of {len(wanted)}, lost {[*wanted - got][:50]} and repeated {[*got - wanted][:50]}"


def check_complete(sent, listeners):
    got = {name: [] for name in listeners}

    def rows(name):
        while not listeners[name].messages.empty():
            got[name].append(json.loads(listeners[name].receive().payload))
        return got[name]
    high = [each["n"] for each in sent if each["v"] > 900]
    wait_for(lambda: sum(row["n"] for row in rows("windows")) >= len(sent), "the last window")
    wait_for(lambda: len({row["n"] for row in rows("bridged")}) == len(sent), "the bridge")
    expected = {"all": len(sent), "filtered": len(high), "totals": len(sent)}
    with contextlib.suppress(AssertionError):  # The checks below say what is missing.
        wait_for(lambda: all(len(rows(name)) >= count for name, count in expected.items()))
    time.sleep(2)
    print({name: len(rows(name)) for name in listeners}, "rows came")
    check_each_once([row["n"] for row in rows("all")], range(len(sent)))
    check_each_once([row["n"] for row in rows("filtered")], high)
    assert sum(row["n"] for row in rows("windows")) == len(sent)
    values, totals = collections.defaultdict(list), collections.defaultdict(list)
    for row in rows("all"):
        values[row["device"]].append(sent[row["n"]]["v"])
    for row in rows("totals"):
        totals[row["device"]].append((row["n"], row["total"]))
    assert totals == {device: [*enumerate(itertools.accumulate(each), 1)] for device, each in values.items()}


def soak(hub, server, seconds, kills):
    listeners = {"all": lasting_client(server.port, "all", "in/#"),
                 "filtered": lasting_client(server.port, "filtered", "$where/v > 900/in/#"),
                 "totals": lasting_client(server.port, "totals", "totals"),
                 "windows": lasting_client(server.port, "windows", "windows"),
                 "bridged": lasting_client(hub.port, "bridged", "in/#")}
    stopping, sent, visits = threading.Event(), [], []
    for work in ((publish, lasting_client(server.port, "publisher"), stopping, sent),
                 (churn, server.port, stopping, visits)):
        threading.Thread(target=work[0], args=work[1:], daemon=True).start()
    began, chance = time.monotonic(), random.Random(1)
    for moment in sorted(chance.uniform(0, seconds / 2) for _ in range(kills)):
        time.sleep(max(0, began + moment - time.monotonic()))
        assert server.process.poll() is None, server.log()
        server.kill()
        server.start()
    samples = []
    while time.monotonic() < began + seconds:
        samples.append((usage(server), usage(hub)))
        time.sleep(1)
    stopping.set()
    time.sleep(1)
    assert len(sent) > 50 * seconds and len(visits) > 5 * seconds, "the load stopped"
    check_complete(sent, listeners)
    print(f"{len(sent):,} messages, {len(visits):,} visitors and {kills} kills: none lost or repeated")
    for name, series in zip(("the server", "the bridge's far side"), zip(*samples)):
        check_flat(name, series)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800)
    parser.add_argument("--kills", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        hub = Server(Path(folder, "hub")).start()
        running.callback(hub.kill)
        server = Server(Path(folder, "server"), "rules.sql", config=CONFIG.format(hub=hub.port),
                        files={"rules.sql": RULES}, port=free_port()).start()
        running.callback(server.kill)
        soak(hub, server, options.seconds, options.kills)


if __name__ == "__main__":
    main()
