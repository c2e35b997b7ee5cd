"""udp() in user space, in `weir serve` and `weir run`."""
import json
import signal
import socket
import struct
import subprocess
import urllib.error

import pytest

from harness import PATIENCE, WEIR

BINARY = "udp('9000', format => 'binary', layout => 'k u8, v i16, t u32, x f32'{})"


@pytest.fixture
def port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def send(port, *datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, ("127.0.0.1", port))


def run(sql, port, datagrams, interrupt=False):
    with subprocess.Popen([WEIR, "run", sql], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as process:
        assert "listening" in process.stderr.readline()
        send(port, *datagrams)
        if interrupt:
            process.send_signal(signal.SIGINT)
        out, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return [json.loads(line) for line in out.splitlines()]


def refusal(server, sql):
    with pytest.raises(urllib.error.HTTPError) as refused:
        server.http("/api/v1/sql", sql)
    return refused.value.read().decode()


@pytest.mark.parametrize("options, column, datagram", [
    ("", "v", b'{"v": 7}'),
    ("", "v", b'{"pad": "' + b"x" * 60_000 + b'", "v": 7}'),
    (", format => 'csv', header => 'k,v'", "v", b"a,7"),
    (", format => 'influx'", "v", b"cpu,host=a v=7i"),
    (", format => 'text'", "length(value)", b"seventh"),
    (", format => 'binary', layout => 'v u16le'", "v", b"\7\0"),
], ids=["json", "large", "csv", "influx", "text", "binary"])
def test_run_reads_each_format(port, options, column, datagram):
    assert run(f"SELECT {column} AS v FROM udp('localhost:{port}'{options}) LIMIT 2", port,
               [datagram] * 2) == [{"v": 7}] * 2


def test_an_interrupt_ends_the_input_of_a_splitter(port):
    rows = run(f"CREATE RULE r AS SELECT sum(v) AS s FROM udp('{port}', format => 'binary', "
               "layout => 'v u8, t u8', time => t, lateness => '1h') GROUP BY tumble('10s') "
               "INTO topic('out') WITH (instances => 3)",
               port, [struct.pack("BB", t, t) for t in range(25)], interrupt=True)
    assert [row["row"]["s"] for row in rows] == [45, 145, 110]


def test_windows_by_arrival_close_in_silence(serve, connect, port):
    source = f"udp('{port}', format => 'binary', layout => 'v u8')"
    server = serve("r.sql", files={"r.sql": f"CREATE RULE r AS SELECT sum(v) AS s FROM {source} GROUP BY "
                                            "tumble('50ms') INTO topic('out') WITH (instances => 2)"})
    client = connect(server.port)
    client.subscribe("out")
    for value in (1, 2):
        send(port, bytes([value]))
        assert client.payloads(1) == [f'{{"s":{value}}}']


def test_addresses_that_share_a_port_are_kept_apart(serve, connect, port):
    hosts = range(1, 255)
    rules = "".join(f"CREATE RULE r{i} AS SELECT v FROM udp('127.0.0.{i}:{port}') INTO topic('out/{i}');"
                    for i in hosts)
    client = connect(serve("r.sql", files={"r.sql": rules}).port)
    client.subscribe("out/#")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for i in hosts:
            sender.sendto(b'{"v": %d}' % i, (f"127.0.0.{i}", port))
    rows = {(message.topic, message.payload) for message in (client.receive() for _ in hosts)}
    assert rows == {(f"out/{i}", b'{"v":%d}' % i) for i in hosts}


def test_the_api_listens_only_where_allowed_and_its_rules_persist(serve, connect, port):
    server = serve(config=f'[allow]\nhosts = ["127.0.0.1:{port}"]')
    create = "CREATE RULE r AS SELECT sum(v) AS s FROM udp('{}') GROUP BY tumble(rows => 2) INTO topic('out')"
    assert "under [allow]" in refusal(server, create.format(f"127.0.0.2:{port}"))
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", port))
        assert "Address already in use" in refusal(server, create.format(port))
    server.http("/api/v1/sql", create.format(port))
    send(port, b'{"v": 1}')
    assert server.stop() == 0
    client = connect(server.start().port)
    client.subscribe("out")
    client.publish(f"$udp/127.0.0.1:{port}", '{"v": 100}')
    send(port, b'{"v": 2}')
    assert client.payloads(1) == ['{"s":3}']
    server.http("/api/v1/sql", f"DROP RULE r; {create.format(port)};" * 30 + "DROP RULE r")
    with socket.socket(type=socket.SOCK_DGRAM) as freed:
        freed.bind(("127.0.0.1", port))


@pytest.mark.parametrize("query, said", [
    ("SELECT v FROM udp('9000') WHERE v > 1", "needs format => 'binary' and a layout"),
    ("SELECT v FROM {s} WHERE v > 1 AND v % 2 = 0", "offloaded filter: v > 1\n  not offloaded: filter"),
    ("SELECT payload FROM {s} WHERE v > 1", "reads the whole payload"),
    ("SELECT sum(v) FROM {s} GROUP BY k, tumble(rows => 9)", "offloaded detector: tumble 9 rows"),
    ("SELECT sum(x) FROM {s} GROUP BY tumble(rows => 9)", "x is not an integer field"),
    ("SELECT sum(v) FROM {s} GROUP BY k, v, tumble(rows => 9)", "room for one key"),
    ("SELECT sum(v) FROM {s} GROUP BY hop(rows => 9, every => 1)", "more than 8 windows"),
    ("SELECT sum(v) FROM {timed} GROUP BY tumble(rows => 9)", "only arrival order"),
    ("SELECT sum(v) FROM {timed} GROUP BY tumble('1s')", "add WITH (instances => N)"),
    ("SELECT lag(sum(v)) OVER () FROM {s} GROUP BY tumble(rows => 9)", "keeps state after it"),
    ("SELECT * FROM {s} MATCH_RECOGNIZE (MEASURES A.v AS a PATTERN (A B) DEFINE A AS v > 1, B AS v < 0)",
     "only the rows of a match come up"),
    ("SELECT * FROM {s} MATCH_RECOGNIZE (MEASURES A.event_time AS a PATTERN (A B) DEFINE A AS v > 1)",
     "only the rows of a partial match come up"),
    ("SELECT * FROM {s} MATCH_RECOGNIZE (MEASURES A.v AS a PATTERN (A B) DEFINE B AS v > PREV(v))",
     "does not compare a field of the layout with a number"),
    ("SELECT v FROM udp('sensor.example:9000')", "not an IP address and a port"),
    ("CREATE RULE r AS SELECT sum(v) FROM {s} GROUP BY session('1s') INTO topic('o') WITH (instances => 2)",
     "cannot be split, because the data path has only tumble() and hop()"),
    ("CREATE RULE r AS SELECT mode(v) FROM {timed} GROUP BY hop('2s', every => '1s') INTO topic('o') "
     "WITH (instances => 2)", "cannot be split, because it takes rows in the order of `time`"),
])
def test_the_plan_says_what_is_offloaded_and_why_not(query, said):
    sql = query.format(s=BINARY.format(""), timed=BINARY.format(", time => t"))
    done = subprocess.run([WEIR, "check", sql], capture_output=True, text=True)
    assert said in done.stdout + done.stderr
