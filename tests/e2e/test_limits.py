"""The limits that the manual states, each tried at its value and just past it, under the caps of caps.py."""
import contextlib
import json
import re
import select
import socket
import struct
import subprocess
import time
from dataclasses import dataclass
from http.client import IncompleteRead
from typing import Callable

import pytest

from caps import GIB, capped, heavy
from harness import PATIENCE, WEIR, wait_for
from raw_mqtt import Raw, connect_packet, packet, publish_packet, text
from rules import request, sql

KIB, MIB = 1 << 10, 1 << 20


def listed(form, count, separator=", "):
    return separator.join(form.format(i=i, next=i + 1) for i in range(count))


def cases(table):
    return pytest.mark.parametrize("edge", [
        pytest.param(edge, id=edge.name, marks=[heavy] if edge.heavy else []) for edge in table])


def run(folder, *args, memory=GIB, seconds=10):
    return subprocess.run([WEIR, *args], cwd=folder, capture_output=True, text=True, timeout=10 * PATIENCE,
                          stdin=subprocess.DEVNULL, preexec_fn=capped(memory, seconds))


@dataclass
class Query:
    """At `limit`, the last value printed is `answer`. One more, or `beyond`, gives `complaint` or NULL."""
    name: str
    limit: int
    sql: Callable[[int], str]
    answer: object
    complaint: str = ""
    data: Callable[[int], str] = lambda n: "k\n1\n"
    beyond: int = 0
    heavy: bool = False


CSV = "file('in', format => 'csv')"
JSON = "file('in', format => 'json')"
TIMED = "file('in', format => 'csv', time => k)"


def pattern(steps, measure="count(*)"):
    return f"SELECT * FROM {TIMED} MATCH_RECOGNIZE (MEASURES {measure} AS m PATTERN ({steps}))"


def counting(n):
    return "k\n" + "".join(f"{1_700_000_000_000 + i}\n" for i in range(n))


def unnested(n):
    """A record whose two arrays give n pairs."""
    width = next(width for width in range(1000, 0, -1) if n % width == 0)
    return json.dumps({"a": [0] * width, "b": [0] * (n // width)}) + "\n"


QUERIES = [
    Query("SQL text", 16 * MIB, lambda n: "SELECT 1 --".ljust(n), 1, "16777216", heavy=True),
    # The query and its column are the first two levels.
    Query("brackets", 200, lambda n: "SELECT " + "(" * (n - 2) + "1" + ")" * (n - 2), 1, "200 levels"),
    Query("calls", 200, lambda n: f"SELECT {'abs(' * (n - 2)}k{')' * (n - 2)} FROM {CSV}", 1, "200 levels"),
    Query("a chain", 1024, lambda n: f"SELECT {listed('k', n, ' + ')} FROM {CSV}", 1024, "1024 operations"),
    Query("parts of an expression", 250_000, lambda n: f"SELECT concat({listed('k', n - 1)}) FROM {CSV}",
          "1" * 249_999, "250000 parts", heavy=True),
    Query("subqueries", 64, lambda n: "SELECT k FROM " + "(SELECT k FROM " * n + CSV + ")" * n, 1, "64 deep"),
    Query("streams", 64, lambda n: f"CREATE STREAM s0 AS SELECT k FROM {CSV};"
          + listed("CREATE STREAM s{next} AS SELECT k FROM s{i};", n - 1, "") + f"SELECT k FROM s{n - 1}", 1,
          "64 deep"),
    Query("items of a list", 4096, lambda n: f"SELECT {listed('{i} AS c{i}', n)}", 4095, "4096 columns"),
    # Two for each branch, and two more.
    Query("operators", 499, lambda n: f"SELECT count(*) FROM ({listed('SELECT 1', n, ' UNION ALL ')})", 499,
          "1000 operators"),
    Query("columns", 16_375, lambda n: f"SELECT coalesce(k, {listed('f{i}', n)}) FROM {JSON}", 1,
          "16384 columns", lambda n: '{"k":1,' + listed('"f{i}":2', n) + "}", beyond=16_384),
    Query("windows of a row", 100_000,
          lambda n: f"SELECT count(*) FROM (SELECT count(*) AS c FROM {TIMED}"
          f" GROUP BY hop('{n}s', every => '1s'))", 100_000, "100000 windows", lambda n: counting(1),
          heavy=True),
    Query("lag", 1_000_000, lambda n: f"SELECT lag(k, {n}, 7) OVER () FROM {CSV}", 7, "1000000"),
    Query("ROWS", 1_000_000, lambda n: f"SELECT sum(k) OVER (ROWS {n} PRECEDING) FROM {CSV}", 1, "1000000"),
    Query("PREV", 10_000, lambda n: pattern("A", f"coalesce(PREV(k, {n}), 7)"), 7, "10000"),
    Query("variables of a pattern", 64, lambda n: pattern(listed("V{i}", n, " ")), 64, "64 variables",
          lambda n: counting(64)),
    Query("steps of a pattern", 10_000, lambda n: pattern(f"A{{{n}}}"), 10_000, "10000 steps",
          lambda n: counting(10_000), heavy=True),
    # A match that could take more rows is cut off, and counted, as it reaches the limit.
    Query("rows of a match", 999_999, lambda n: pattern("A+"), 999_999, "1000000 rows", counting, heavy=True),
    # With WITHIN each row starts a partial match, and half of them are two: n rows make 3n²/4 changes.
    Query("changes of variable", 3640, lambda n: f"SELECT count(*) FROM {TIMED} MATCH_RECOGNIZE"
          " (MEASURES count(*) AS m PATTERN ((A B)+ C) WITHIN '1h' DEFINE C AS k < 0)", 0, "10000000 times",
          counting, beyond=3660, heavy=True),
    # Each row starts two: one that waits for A, and one for C.
    Query("partial matches", 5000, lambda n: f"SELECT count(*) FROM {TIMED} MATCH_RECOGNIZE"
          " (MEASURES count(*) AS m PATTERN (A+ C) WITHIN '1h' DEFINE C AS k < 0)", 0, "10000 partial",
          counting, heavy=True),
    Query("values of a group", 10_000_000, lambda n: f"SELECT median(k) FROM {CSV}", 1, "10000000 values",
          lambda n: "k\n" + "1\n" * n, heavy=True),
    Query("rows of a record", 10_000_000,
          lambda n: f"SELECT count(*) FROM {JSON}, unnest(a) AS x, unnest(b) AS y", 10_000_000,
          "10000000 rows", unnested, heavy=True),
    Query("keys", 2_000_000, lambda n: f"SELECT count(*) FROM (SELECT k FROM {CSV} GROUP BY k)", 2_000_000,
          "2000000 keys", counting, heavy=True),

    Query("a function's result", 16 * MIB,
          lambda n: f"SELECT length(replace(repeat('x', 256), 'x', repeat('y', 65535))"
          f" || repeat('z', {n - 256 * 65535}))", 16 * MIB, heavy=True),
    Query("repeat", 65_536, lambda n: f"SELECT length(repeat('x', {n}))", 65_536),
    Query("lpad", 65_536, lambda n: f"SELECT length(lpad('x', {n + 1}, '-'))", 65_537),
    Query("range", 65_536, lambda n: f"SELECT len(range({n}))", 65_536),
    Query("levenshtein", 256, lambda n: f"SELECT levenshtein('{'x' * n}', '')", 256),
    Query("trim", 256, lambda n: f"SELECT trim('xay', '{'y'.ljust(n, 'x')}')", "a"),
    Query("translate", 256, lambda n: f"SELECT translate('xa', '{'x' * n}', 'b')", "ba"),
    Query("a regular expression", 50, lambda n: f"SELECT regexp_matches('a', '{'a{1000}' * n}')", False,
          "too large", beyond=300),
    Query("a format's width", 999, lambda n: f"SELECT length(printf('%{n}d', 1))", 999, "3 digits"),

    Query("a line", 16 * MIB, lambda n: "SELECT max(length(line)) FROM file('in', format => 'text')",
          16 * MIB, "16 MiB", lambda n: "x" * n + "\n", heavy=True),
    Query("JSON nesting", 64, lambda n: f"SELECT k FROM {JSON}", 1, "64 deep",
          lambda n: '{"k":1,"a":' + "[" * (n - 1) + "0" + "]" * (n - 1) + "}\n"),
    Query("fields of a layout", 1024,
          lambda n: f"SELECT f1023 FROM file('in', layout => '{listed('f{i} u8', n)}')", ord("x"), "1024",
          lambda n: "x" * n),
    Query("bytes of a layout", 65_507, lambda n: f"SELECT f FROM file('in', layout => 'skip {n - 1}, f u8')",
          ord("x"), "65507", lambda n: "x" * n),
    Query("CSV columns", 4096, lambda n: f"SELECT c4095 FROM {CSV}", 4095, "4096 columns",
          lambda n: listed("c{i}", n, ",") + "\n" + listed("{i}", n, ",") + "\n"),
    Query("lines above a header", 1000, lambda n: f"SELECT k FROM {CSV}", 1, "no column",
          lambda n: "a title\n" * n + "k,v\n1,2\n", beyond=1100),
    Query("lines of a CSV record", 1000, lambda n: f"SELECT length(v) FROM {CSV}", 1999, "quote",
          lambda n: 'k,v\n1,"' + listed("x", n, "\n") + '"\n'),
]


@cases(QUERIES)
def test_a_query(tmp_path, edge):
    def attempt(size):
        (tmp_path / "q.sql").write_text(edge.sql(size))
        (tmp_path / "in").write_text(edge.data(size))
        done = run(tmp_path, "run", "q.sql", "--format", "jsonl", seconds=60 if edge.heavy else 10)
        assert done.returncode in (0, 1, 2), done.stderr[-2000:]
        return [list(json.loads(line).values())[-1] for line in done.stdout.splitlines()], done.stderr

    values, errors = attempt(edge.limit)
    assert (values, errors[:300]) == ([edge.answer], "")
    values, errors = attempt(edge.beyond or edge.limit + 1)
    assert edge.complaint in errors if edge.complaint else values == [None]


@dataclass
class Setting:
    """A configuration that is valid at `limit`, and draws `complaint` at one more."""
    name: str
    limit: int
    config: Callable[[int], str]
    complaint: str
    heavy: bool = False


def fabric(setting="", attributes=1):
    return ('[cluster]\nnode = "n"\nnats = "nats://127.0.0.1:1"\n'
            '[fabric]\nkey_file = "key"\ninterface = "lo"\ntopics = ["t"]\nattributes = ['
            + listed('{{ name = "a{i}", min = 0, max = 1 }}', attributes) + "]\n" + setting)


SETTINGS = [
    Setting("a fabric's attributes", 8, lambda n: fabric(attributes=n), "attributes"),
    Setting("a fabric's bits", 64, lambda n: fabric(f"bits = {n}"), "bits"),
    Setting("a fabric's prefixes", 1024, lambda n: fabric(f"prefixes = {n}"), "prefixes"),
    Setting("channels", 32, lambda n: listed('[[channel]]\nname = "c{i}"\ntopics = ["t{i}"]\n', n, ""), "32"),
    Setting("topics of a channel", 256,
            lambda n: '[[channel]]\nname = "c"\ntopics = [' + listed('"t{i}"', n) + "]", "256"),
    Setting("a deadline", 86_400, lambda n: f'[[channel]]\nname = "c"\ntopics = ["t"]\ndeadline = "{n}s"',
            "deadline"),
    Setting("max_wait", 366 * 86_400, lambda n: f'[rules]\nmax_wait = "{n}s"', "max_wait"),
    Setting("a node's name", 64, lambda n: f'[cluster]\nnode = "{"n" * n}"\nnats = "nats://127.0.0.1:1"',
            "node"),
    Setting("instances", 64, lambda n: "[offload]\ninstances = [" + listed('"127.0.0.1:{next}"', n) + "]",
            "64"),
]


@cases(SETTINGS)
def test_a_setting(tmp_path, edge):
    (tmp_path / "key").write_text("k" * 32)
    for size, status, said in [(edge.limit, 0, "is valid"), (edge.limit + 1, 2, edge.complaint)]:
        (tmp_path / "weir.toml").write_text(edge.config(size))
        done = run(tmp_path, "check", "-c", "weir.toml")
        assert (done.returncode, said in done.stderr) == (status, True), done.stderr[:500]


@dataclass
class Served:
    """attempt(server, size) gives `within` at `limit`, and `past` at one more, or at `beyond`."""
    name: str
    limit: int
    attempt: Callable
    within: object
    past: object
    beyond: int = 0
    config: str = ""
    heavy: bool = False


PING, PONG = b"\xc0\0", (0xd0, b"")


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def of_size(size, make):
    """The packet that make(padding) gives, padded to `size` bytes."""
    made = make(size - (len(make(size - 100)) - (size - 100)))
    assert len(made) == size
    return made


def ping(client):
    """The packets that come before the answer or the end, and whether it was answered."""
    with contextlib.suppress(ConnectionError):
        client.send(PING)
    packets = []
    while (each := client.read()) not in (PONG, None):
        packets.append(each)
    return packets, each == PONG


def until_pong(client):
    return ping(client)[0]


def disconnection(server, sent):
    """The reason that `sent` is answered with, or None if the connection stands."""
    with contextlib.closing(Raw(server.port)) as client:
        client.send(sent)
        packets, stands = ping(client)
        reasons = (body[0] for first, body in packets if first == 0xe0)
        return next(reasons, None if stands else "closed without a reason")


def connecting(properties=b"", client_id=b""):
    return packet(0x10, text(b"MQTT") + b"\5\0\0\0" + varint(len(properties)) + properties + text(client_id))


def admitted(server, sent):
    with contextlib.closing(Raw(server.port, None)) as client:
        client.send(sent)
        answer = client.read()
        return answer is not None and answer[1][1] == 0


def large_connect(server, size):
    def make(padding):
        shares = [(padding + i) // 5 for i in range(5)]
        return connecting(b"".join(b"\x26" + text(b"k") + text(b"v" * share) for share in shares), b"c")
    return admitted(server, of_size(size, make))


def keep_alive_imposed(server, seconds):
    with contextlib.closing(Raw(server.port, None)) as client:
        client.send(connect_packet(b"c", seconds))
        return b"\x13\0\x1e" in client.read()[1]


def persistent_sessions(server, count):
    """The rules have the first."""
    return all(admitted(server, connecting(b"\x11\0\0\1\0", b"%d" % i)) for i in range(1, count))


def subscribe(client, *filters, where=""):
    """The code of each filter."""
    properties = b"\x26" + text(b"where") + text(where.encode()) if where else b""
    client.send(packet(0x82, b"\0\1" + varint(len(properties)) + properties
                       + b"".join(text(each.encode()) + b"\0" for each in filters)))
    return list(client.read()[1][-len(filters):])


def subscribing(filters, per_packet=1000):
    """Gives the worst code for filters(size), in a session of their own."""
    def attempt(server, size):
        wanted = filters(size)
        with contextlib.closing(Raw(server.port)) as client:
            worst = max(max(subscribe(client, *wanted[first:first + per_packet]))
                        for first in range(0, len(wanted), per_packet))
        wait_for(lambda: server.metric("weir_clients_connected") == 0)
        return worst
    return attempt


def filtering(condition):
    return subscribing(lambda n: [f"$where/{condition(n)}/t"])


def passes_with_a_value_of(server, size):
    with contextlib.closing(Raw(server.port)) as client:
        assert subscribe(client, "t", where=f"value = 'last' OR length(repeat(value, {size})) > 0") == [0]
        client.send(publish_packet(b"t", b"x") + publish_packet(b"t", b"last"))
        return client.read()[1].endswith(b"x")


def unreleased(server, count):
    return disconnection(server, b"".join(packet(0x34, text(b"t") + struct.pack(">H", i + 1) + b"\0")
                                          for i in range(count)))


def waiting_behind_the_window(server, count):
    topic = b"t%d" % count
    with contextlib.closing(Raw(server.port)) as deaf, contextlib.closing(Raw(server.port)) as publisher:
        deaf.subscribe(topic, 1)
        publisher.send(b"".join(publish_packet(topic, b"", i + 1) for i in range(count)))
        assert {publisher.read_reason() for _ in range(count)} == {0}
        return count - len(until_pong(deaf))


def may_use_a_pattern(server, slashes):
    name = b"/".join([b"x"] * (slashes + 1))
    with contextlib.closing(Raw(server.port, name)) as client:
        return client.publish(b"own/" + name, b"")


def reaches_the_end_of_a_chain(server, rules):
    sql(server, listed(f"CREATE RULE r{rules}_{{i}} AS SELECT v FROM topic('{rules}/{{i}}')"
                       f" INTO topic('{rules}/{{next}}');", rules, ""))
    with contextlib.closing(Raw(server.port)) as client:
        client.subscribe(b"%d/%d" % (rules, rules), 0)
        client.send(publish_packet(b"%d/0" % rules, b'{"v":1}'))
        wait_for(lambda: select.select([client.socket], [], [], 0)[0] or "16 rules" in server.log())
        return len(until_pong(client))


def http(server, sent):
    connection = socket.create_connection(("127.0.0.1", int(server.url.split(":")[-1])), PATIENCE)
    with contextlib.suppress(ConnectionError):
        connection.sendall(sent)
    return connection


def status(connection):
    """None if it is closed with no answer."""
    with contextlib.suppress(ConnectionError):
        return int(connection.recv(12)[9:] or 0) or None


def answer_to(make):
    def attempt(server, size):
        with http(server, make(server, size)) as connection:
            return status(connection)
    return attempt


HEALTH = b"GET /healthz HTTP/1.1\r\n"


def post(server, path, body):
    return (f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}").encode()


def many_headers(server, size):
    fields = b"X: y\r\n" * (size // 6 - 10)
    return HEALTH + fields + b"X: ".ljust(size - len(HEALTH + fields) - 4, b"y") + b"\r\n\r\n"


def last_of_many(make):
    """Gives the status of the last request. Those of the first attempt stay open for the second."""
    def attempt(server, count):
        held = vars(server).setdefault("held", [])
        while len(held) < count:
            held.append(http(server, make(server)))
            answer = status(held[-1])
        return answer
    return attempt


def request_that_takes(server, seconds):
    with http(server, HEALTH) as connection, contextlib.suppress(ConnectionError):
        time.sleep(seconds)
        connection.sendall(b"\r\n")
        return status(connection)


def rows_after_a_pause(server, mebibytes, seconds=0):
    """How a SELECT ends for a reader that falls so far behind: with its "rows", an "error", or "cut"."""
    query = f"SELECT value FROM topic('big') LIMIT {mebibytes * 16}"
    with request(server, "POST", "/api/v1/sql", query) as reply, contextlib.closing(Raw(server.port)) as raw:
        for _ in range(mebibytes * 16):
            assert raw.publish(b"big", b"x" * 64 * KIB) == 0
        time.sleep(seconds + 1)
        with contextlib.suppress(ConnectionError, IncompleteRead):
            lines = list(reply)
            if lines[-1].startswith(b'{"error"'):
                return "error"
            if len(lines) == mebibytes * 16:
                return "rows"
        return "cut"


def console_message(server, topic, payload):
    """As the console lists it, if it does."""
    server.http("/api/v1/topics")
    with contextlib.closing(Raw(server.port)) as client:
        marker = f"after{len(topic)}-{len(payload)}"
        assert client.publish(topic.encode(), payload) == client.publish(marker.encode(), b"1") == 0
    wait_for(lambda: marker in server.http("/api/v1/topics"))
    with request(server, "GET", f"/api/v1/topic?name={topic}") as reply:
        return json.load(reply)["recent"][-1] if reply.status == 200 else None


def console_rows_left_out(server, count):
    def branch():
        listing = json.loads(server.http(f"/api/v1/topics?open=b{count}"))["root"]["children"]
        return next((row for row in listing if (row["name"], row["topics"]) == (f"b{count}", count)), None)
    branch()
    with contextlib.closing(Raw(server.port)) as client:
        client.send(b"".join(publish_packet(b"b%d/%d" % (count, i), b"1") for i in range(count)))
        return count - len(wait_for(branch)["children"])


def sparkplug_templates(server, depth):
    """The type of the first row, from templates so deep and then an Int32. Tags are sparkplug_b.proto's."""
    def field(tag, body):
        return tag + varint(len(body)) + body
    metric = field(b"\x0a", b"m") + b"\x20\3\x50\1"
    for _ in range(depth):
        metric = field(b"\x0a", b"m") + b"\x20\x13" + field(b"\x92\1", field(b"\x12", metric))
    query = "SELECT datatype FROM topic('spBv1.0/#', format => 'sparkplug') LIMIT 1"
    with request(server, "POST", "/api/v1/sql", query) as reply, contextlib.closing(Raw(server.port)) as raw:
        for each in (metric, field(b"\x0a", b"next") + b"\x20\3\x50\1"):
            assert raw.publish(b"spBv1.0/g/NBIRTH/n", field(b"\x12", each)) == 0
        return json.loads(reply.readline())["datatype"]


def large_publish(server, size):
    return disconnection(server, of_size(size, lambda padding: publish_packet(b"t", bytes(padding))))


SERVED = [
    Served("a packet", 16 * MIB, large_publish, None, 0x95),
    Served("packet_size", 2 * KIB, large_publish, None, 0x95, config='[limits]\npacket_size = "2KiB"'),
    Served("a CONNECT", 256 * KIB, large_connect, True, False),
    Served("levels of a topic", 200,
           lambda server, n: disconnection(server, publish_packet(b"/" * (n - 1), b"")), None, 0x90),
    Served("levels of a filter", 200, subscribing(lambda n: [listed("+", n, "/")]), 0, 0x8f),
    Served("topic aliases", 64, lambda server, n: disconnection(
        server, packet(0x30, text(b"t") + b"\3\x23" + struct.pack(">H", n))), None, 0x94),
    Served("in flight from a client", 1024, unreleased, None, 0x93),
    Served("in flight to a client", 1024, waiting_behind_the_window, 0, 1),
    Served("sessions", 5, persistent_sessions, True, False, config="[limits]\nsessions = 5"),
    Served("a session's filters", 55_000, subscribing(lambda n: [f"a/b/c/{i}" for i in range(n)]), 0, 0x97,
           beyond=66_000, heavy=True),
    Served("keep_alive", 30, keep_alive_imposed, False, True, config='[limits]\nkeep_alive = "30s"'),
    Served("slashes in a name", 32, may_use_a_pattern, 0, 0x87, config='[auth]\nacl_file = "acl"'),

    Served("a condition's length", 16_384, filtering(lambda n: "a > 1".ljust(n)), 0, 0x8f),
    Served("a condition's fields", 64, filtering(lambda n: listed("f{i}", n, " AND ")), 0, 0x8f),
    Served("a condition's patterns", 16, filtering(lambda n: listed("regexp_matches(a, '{i}')", n, " OR ")),
           0, 0x8f),
    Served("a condition's cost", 1000, filtering(lambda n: "a" + " - a" * (n - 1) + " > 0"), 0, 0x8f),
    Served("a condition's values", 4 * KIB + 4, passes_with_a_value_of, True, False),
    Served("fields of an index", 4096, subscribing(lambda n: [
        "$where/" + " AND ".join(f"f{i}" for i in range(first, min(n, first + 64))) + "/t"
        for first in range(0, n, 64)]), 0, 0x97),
    Served("conditions of a SUBSCRIBE", 1000, subscribing(
        lambda n: [f"$where/{f'a > {i}':1000}/t" for i in range(n)], per_packet=2000), 0, 0x97, beyond=1300,
        heavy=True),
    Served("a session's conditions", 10_000, subscribing(lambda n: [f"$where/a > {i}/t" for i in range(n)]),
           0, 0x97, beyond=15_000, heavy=True),

    Served("rules in a row", 16, reaches_the_end_of_a_chain, 1, 0),
    Served("Sparkplug templates", 16, sparkplug_templates, "Template", "Int32"),

    Served("a request's body", 4 * MIB,
           answer_to(lambda server, n: post(server, "/api/v1/sql", "SHOW RULES --".ljust(n))), 200, 413),
    Served("one header", 16 * KIB,
           answer_to(lambda server, n: (HEALTH + b"X: ").ljust(n - 4, b"y") + b"\r\n\r\n"), 200, 431),
    Served("many headers", 16 * KIB, answer_to(many_headers), 200, 431),
    Served("HTTP connections", 256, last_of_many(lambda server: HEALTH + b"\r\n"), 200, None),
    Served("SELECTs", 64,
           last_of_many(lambda server: post(server, "/api/v1/sql", "SELECT * FROM topic('t')")), 200, 409),
    Served("seconds for a request", 28, request_that_takes, 200, None, beyond=32, heavy=True),
    Served("seconds without reading", 55, lambda server, n: rows_after_a_pause(server, 32, n), "rows", "cut",
           beyond=65, heavy=True),
    Served("MiB that a reader is behind", 63, rows_after_a_pause, "rows", "error", beyond=90, heavy=True),

    Served("a topic in the console", KIB,
           lambda server, n: console_message(server, "t" * n, b"1") is not None, True, False),
    Served("a payload in the console", 64 * KIB,
           lambda server, n: console_message(server, f"t{n}", b"x" * n)["cut"], False, True),
    Served("rows of a branch in the console", 200, console_rows_left_out, 0, 1),
]


@cases(SERVED)
def test_a_server(serve, edge):
    # Each thread's stack counts as memory, so their number must not depend on the machine.
    server = serve("--threads", 2, config=edge.config, files={"acl": "topic t\npattern own/%c\n"},
                   preexec_fn=capped())
    assert edge.attempt(server, edge.limit) == edge.within
    assert edge.attempt(server, edge.beyond or edge.limit + 1) == edge.past
    assert Raw(server.port).publish(b"t", b"") == 0


@pytest.mark.parametrize("columns", [256, 257])
def test_a_table_shows_256_columns(tmp_path, columns):
    done = run(tmp_path, "run", f"SELECT {listed('{i} AS c{i}', columns)}", "--format", "table")
    assert re.findall(r"c\d+", done.stdout) == [f"c{i}" for i in range(256)]


@heavy
def test_waiting_rows_past_sqlites_limit_on_a_row_survive_a_crash(serve):
    rule = ("CREATE RULE r AS SELECT max(i) AS n, sum(length(v)) AS size FROM"
            " (SELECT v, row_number() OVER () AS i FROM topic('in', time => t, lateness => '1h'))"
            " GROUP BY tumble('1d') INTO topic('out') WITH (max_buffer => '2GiB')")
    server = serve("r.sql", "--threads", 2, files={"r.sql": rule}, preexec_fn=capped(8 * GIB, 120),
                   config='[rules]\ncheckpoint_after = "1000MiB"')
    publisher = Raw(server.port)
    for _ in range(1010):
        assert publisher.publish(b"in", b'{"t":1700000000,"v":"%s"}' % (b"x" * MIB)) == 0
    wait_for(lambda: server.metric("weir_rule_checkpoints_total") > 0)
    assert publisher.publish(b"in", b'{"t":1700000000,"v":""}') == 0
    server.kill()
    client = Raw(server.start().port)
    client.subscribe(b"out", 0)
    client.send(publish_packet(b"in", b'{"t":1710000000,"v":""}'))
    assert client.read()[1].endswith(b'{"n":1011,"size":%d}' % (1010 * MIB))
