"""`weir probe` against relays whose faults are known."""
import contextlib
import json
import socket
import struct
import subprocess
import threading
import time
from xml.etree import ElementTree

import pytest

from harness import PATIENCE, WEIR


def udp_socket():
    made = socket.socket(type=socket.SOCK_DGRAM)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    made.bind(("127.0.0.1", 0))
    return made


def free_address():
    with udp_socket() as taken:
        return taken.getsockname()


def text(address):
    return "%s:%d" % address


@contextlib.contextmanager
def relay(handle):
    """handle(number, payload, sender) gives the (payload, address) pairs to send."""
    def work():
        for number, (payload, sender) in enumerate(iter(lambda: inlet.recvfrom(2000), None)):
            if not payload:
                return
            for datagram in handle(number, payload, sender):
                inlet.sendto(*datagram)

    with udp_socket() as inlet:
        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield text(inlet.getsockname())
        finally:
            inlet.sendto(b"", inlet.getsockname())
            thread.join()


def probe(*args, status=0):
    done = subprocess.run([WEIR, "probe", *map(str, args)], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == status, done.stderr
    return done


def test_loss_reordering_and_copies_are_counted_exactly():
    first, second = free_address(), free_address()
    held = []

    def faulty(number, payload, _):
        wrapped = (b"head" + payload + b"tail", first)
        if number % 10 == 3:
            held.append(wrapped)
        if number % 10 == 4:
            return [wrapped, held.pop()]
        return {0: [], 3: [], 6: [wrapped, wrapped], 7: [wrapped, (payload, second)],
                8: [wrapped, (b"noise", second)]}.get(number % 10, [wrapped])

    with relay(faulty) as target:
        result = json.loads(probe(target, "--listen", text(first), "--listen", text(second), "--count", 100,
                                  "--wait", "2s").stdout)
    counts = {"sent": 100, "received": 90, "lost": 10, "copies": 100, "duplicates": 10, "reordered": 10,
              "foreign": 10}
    assert {name: result[name] for name in counts} == counts
    assert sum(bin["count"] for bin in result["histogram"]) == 100


def test_the_load_does_not_wait_for_a_slow_system(tmp_path):
    def slow(_, payload, sender):
        time.sleep(0.02)
        return [(payload, sender)]

    with relay(slow) as target:
        result = json.loads(probe(target, "--count", 20, "--rate", 10000, "--wait", "2s",
                                  "--svg", tmp_path / "chart.svg").stdout)
    latency = result["latency_us"]
    assert result["lost"] == 0 and result["calibration_us"] > 0
    assert latency["min"] >= 20_000 - result["calibration_us"]
    # The last packet queued behind the other 19.
    assert latency["max"] >= 390_000 - result["most_behind_us"]
    assert result["histogram"][-1]["from_us"] <= latency["max"] < result["histogram"][-1]["to_us"]
    assert "20 sent, 0 lost" in "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


def test_a_calibration_path_is_subtracted():
    def delayed(_, payload, sender):
        time.sleep(0.2)
        return [(payload, sender)]

    with relay(delayed) as bypass, relay(lambda _, payload, sender: [(payload, sender)]) as target:
        result = json.loads(probe(target, "--calibrate-to", bypass, "--count", 3, "--wait", "1s").stdout)
    assert result["calibration_us"] > 200_000
    assert result["latency_us"]["min"] == 0


def test_fields_are_filled_and_a_table_is_printed():
    seen = []

    def record(_, payload, sender):
        seen.append((len(payload), *struct.unpack_from("<HhIq", payload)))
        return [(payload, sender)]

    with relay(record) as target:
        done = probe(target, "--layout", "le, id u16, v i16, n u32, ts i64", "--set", "id=7..9",
                     "--set", "v=-5", "--set", "n=seq", "--set", "ts=now", "--count", 4, "--size", 40,
                     "--format", "table", "--no-calibration", "--interface", "lo")
    assert [fields[:4] for fields in seen] == [(40, 7, -5, 0), (40, 8, -5, 1), (40, 9, -5, 2), (40, 7, -5, 3)]
    assert abs(seen[0][4] / 1e6 - time.time()) < PATIENCE
    assert "by software stamps, not calibrated" in done.stdout and "#" in done.stdout
    assert "lo gives no hardware stamps" in done.stderr


def test_a_burst_leaves_together_and_the_next_keeps_the_rate():
    times = []

    def record(_, payload, sender):
        times.append(struct.unpack_from("!q", payload)[0])
        return [(payload, sender)]

    with relay(record) as target:
        done = probe(target, "--layout", "ts i64", "--set", "ts=now", "--count", 5, "--rate", 4, "--burst", 4,
                     "--no-calibration")
    # Evenly spaced, the fourth would be 750 ms after the first.
    allowance = json.loads(done.stdout)["most_behind_us"] + 300_000
    first, *_, fourth, fifth = sorted(times)
    assert fourth - first < allowance and fifth - first > 1_000_000 - allowance


def test_silence_is_a_failure():
    with udp_socket() as silent:
        done = probe(text(silent.getsockname()), "--count", 5, "--wait", "10ms", status=1)
    assert json.loads(done.stdout)["lost"] == 5 and json.loads(done.stdout)["latency_us"] is None
    assert "no packet came back" in done.stderr


@pytest.mark.parametrize("args, message", [
    (["--rate", "0"], "--rate is from"), (["--size", "8"], "--size is from 16"),
    (["--count", "-1"], "from 1 to"), (["--burst", "0"], "--burst is from"),
    (["--set", "a=1"], "no field 'a'"),
    (["--layout", "a u8", "--set", "a=256"], "does not fit"), (["--interface", "absent0"], "no interface")])
def test_bad_usage(args, message):
    with udp_socket() as silent:
        assert message in probe(text(silent.getsockname()), *args, status=2).stderr
