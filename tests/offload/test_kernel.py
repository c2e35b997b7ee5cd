"""Rules in a real server, with real packets over veth."""
import base64
import collections
import json
import random
import socket
import struct
import subprocess
import time

import pytest

from harness import PATIENCE, WEIR, wait_for

LAYOUT = "stream u16, k u8, v i16le, temp i16 * 0.1, f f32, big u64, ts u64"
SHAPE = f"format => 'binary', layout => '{LAYOUT}'"
TIME = ", time => ts, time_unit => 'ms', lateness => '20ms', idle => 'wait'"
SPLIT = "SELECT k, sum(v) AS s, median(v) AS m FROM {} GROUP BY k, hop(rows => 4, every => 1)"


def event(v=0, k=0, stream=0, temp=0, f=0.0, big=0, ts=0):
    return struct.pack("!HB", stream, k) + struct.pack("<h", v) + struct.pack("!hfQQ", temp, f, big, ts)


def udp(port=9000, options="", host="10.9.0.1"):
    return f"udp('{host}:{port}', {SHAPE}{options})"


def rule(name, select, instances=0):
    options = f" WITH (instances => {instances})" if instances else ""
    return f"CREATE RULE {name} AS {select} INTO topic('out/{name}'){options};\n"


class Rig:
    def __init__(self, serve, connect, rules, config="", **options):
        self.connect = connect
        self.server = serve("rules.sql", files={"rules.sql": rules},
                            config=f'[allow]\nhosts = ["10.9.0.1:9000"]\n[offload]\n{config}', **options)
        self.subscribe()

    def subscribe(self):
        self.rows, self.client = collections.defaultdict(list), self.connect(self.server.port)
        self.client.subscribe("out/#")

    def offload(self, *args):
        return subprocess.run([WEIR, "offload", *args, "--data", self.server.data], capture_output=True,
                              text=True, timeout=PATIENCE)

    def attach(self):
        done = self.offload("attach", "in0")
        assert done.returncode == 0, done.stderr

    def status(self):
        return json.loads(self.server.http("/api/v1/offload"))

    def source(self):
        return self.status()["sources"][0]

    def sql(self, text):
        return [json.loads(line) for line in self.server.http("/api/v1/sql", text).splitlines()]

    def take(self, name, count):
        while len(self.rows[name]) < count:
            message = self.client.receive()
            self.rows[message.topic[4:]].append(json.loads(message.payload))
        return self.rows[name]


@pytest.fixture
def rig(network, serve, connect):
    return lambda *args, **options: Rig(serve, connect, *args, **options)


def sums(values, size, shift):
    return [sum(values[at:at + size]) for at in range(0, len(values) - size + 1, shift)]


def by_key(rows):
    return sorted(rows, key=lambda row: row["k"])


def filters_on(interface):
    return subprocess.check_output(["tc", "filter", "show", "dev", interface, "ingress"], text=True)


def random_condition(rng, depth=2):
    if depth > 0 and rng.random() < 0.6:
        joined = f" {rng.choice(['AND', 'OR'])} ".join(random_condition(rng, depth - 1) for _ in range(2))
        return f"{rng.choice(['', 'NOT '])}({joined})"
    field, number = rng.choice(["v", "temp", "f", "big"]), rng.choice([-2, -0.3, 0, 0.3, 1, 1.5, 2])
    operator = rng.choice(["<", "<=", "=", "<>", ">", ">="])
    return rng.choice([f"{field} {operator} {number}", f"{number} {operator} {field}",
                       f"{field} IN ({number}, 3)", f"{field} BETWEEN {number} AND 3"])


def random_query(rng, number):
    """Gives the stage that it should get, the SELECT with {} for its source, its options, and instances."""
    size, shift = rng.randint(1, 8), rng.randint(1, 4)
    where, count = f"WHERE {random_condition(rng, 0)}", f"hop(rows => {size}, every => {shift})"
    timed = f"hop('{size}0ms', every => '{shift}0ms')"
    turn, kind = divmod(number, 6)
    if kind == 0:
        return "filter", f"SELECT k, v, ts FROM {{}} WHERE {random_condition(rng)}", "", 0
    if kind == 1:
        return "filter", (f"SELECT k, window_start, count(*) AS n FROM {{}} {where} "
                          "GROUP BY k, tumble('50ms')"), TIME, 0
    if kind == 2:
        return "detector", ("SELECT k, count(*) AS n, sum(v), avg(v), min(big), max(big), first(big), "
                            f"last(ts) FROM {{}} {where} GROUP BY k, {count} HAVING sum(v) <> 1"), "", 0
    if kind == 3:
        return "splitter", (f"SELECT k, median(v), max(temp * 2), array_agg(ts) FROM {{}} {where} "
                            f"GROUP BY k, {count}"), "", rng.randint(1, 6)
    if kind == 4:
        return "splitter", (f"SELECT k, window_start, window_end, sum(v), count(DISTINCT temp) FROM {{}} "
                            f"{where} GROUP BY k, {timed}"), TIME, rng.randint(1, 6)
    pattern = ["A B C", "PERMUTE(A, B, C)", "A (B | C)", "A B+ C", "A{{2}} B | C", "(A | B){{2}} C"][turn]
    defines = ", ".join(f"{name} AS stream = 0 AND {random_condition(rng, 0)}" for name in "ABC")
    return "detector", ("SELECT * FROM {} MATCH_RECOGNIZE (PARTITION BY k MEASURES A.ts AS a, B.ts AS b, "
                        f"C.ts AS c, match_number() AS n PATTERN ({pattern}) DEFINE {defines})"), "", 0


def random_events(rng):
    """A tenth come out of order, some too late. The last few settle every pattern and time window."""
    events = [event(v=rng.randint(-3, 3), k=rng.randrange(3), temp=rng.choice([-20, -3, 0, 3, 10, 15, 30]),
                    f=rng.choice([-2, -0.3, -0.0, 0, 0.3, 1.5, 3, float("nan"), float("inf")]),
                    big=rng.choice([0, 1, 2, 3, 2**63, 2**64 - 1]),
                    ts=max(0, 4 * i - (rng.randrange(60) if rng.random() < 0.1 else 0))) for i in range(237)]
    return events + [event(stream=1, k=k, ts=950) for k in range(3)] + [event(stream=1, k=9, ts=10**6)]


def rows_from_a_topic(folder, queries, events):
    """What the ordinary operators make of the same bytes, with no data path."""
    capture = folder / "capture"
    capture.write_text("".join(
        json.dumps({"tst": 1.7e9, "topic": "in", "payload_base64": base64.b64encode(each).decode()}) + "\n"
        for each in events))
    script = "".join(rule(f"r{i}", select.format(f"topic('in', {SHAPE}{options})"))
                     for i, (_, select, options, _) in enumerate(queries))
    rows = collections.defaultdict(list)
    for line in subprocess.run([WEIR, "run", script, "--replay", capture], capture_output=True, text=True,
                               check=True).stdout.splitlines():
        output = json.loads(line)
        if not (output["row"]["k"] == 9 and "window_start" in output["row"]):
            rows[output["rule"]].append(output["row"])
    return rows


@pytest.mark.parametrize("attached", [(False, False, False), (True, True, True), (False, True, False)])
def test_random_rules_give_the_rows_of_the_ordinary_operators(rig, network, tmp_path, attached):
    rng = random.Random(sum(attached))
    queries, events = [random_query(rng, i) for i in range(36)], random_events(rng)
    expected = rows_from_a_topic(tmp_path, queries, events)
    assert sum(len(rows) > 2 for rows in expected.values()) >= 27
    weir = rig("".join(rule(f"r{i}", select.format(udp(9000 + i, options)), instances)
                       for i, (_, select, options, instances) in enumerate(queries)))
    for third, in_kernel in enumerate(attached):
        assert weir.offload("attach" if in_kernel else "detach", "in0").returncode == 0
        part = events[81 * third:81 * (third + 1)]
        for i in range(len(queries)):
            network.send(9000 + i, part)
    for i, query in enumerate(queries):
        wanted = expected[f"r{i}"]
        assert by_key(weir.take(f"r{i}", len(wanted))) == by_key(wanted), query
    for (stage, select, *_), source in zip(queries, weir.status()["sources"], strict=True):
        assert source["readers"][0]["stage"] == stage, select
        assert source["in_kernel"] == {0: 0, 1: 81, 3: 241}[sum(attached)]
    assert weir.client.messages.empty()


def test_the_kernel_sends_the_published_example_to_other_hosts(rig, network):
    sockets = [network.hosts[i % 2].socket() for i in range(5)]
    for i, each in enumerate(sockets):
        each.bind((network.hosts[i % 2].address, 7000 + i))
        each.settimeout(PATIENCE)
    listed = json.dumps(["%s:%d" % each.getsockname() for each in sockets])
    weir = rig(rule("r", SPLIT.format(udp()), 5), f'interfaces = ["in0"]\ninstances = {listed}')
    wait_for(lambda: all(each["from_kernel"] for each in weir.status()["instances"]), "the next hops")
    network.send(9000, [event(v=i) + b"longer" * i for i in range(4)])
    for i in range(4, 8):  # These have whole checksums, which the receivers verify.
        network.send_raw(9000, event(v=i) + b"x" * i)

    published = [{0}, {0, 1}, {0, 1, 2}, {0, 1, 2, 3}, {1, 2, 3, 4}, {2, 3, 4, 0}, {3, 4, 0, 1}, {4, 0, 1, 2}]
    for number, each in enumerate(sockets):
        wanted, got = [i for i in range(8) if number in published[i]], []
        while len(got) < len(wanted):
            datagram = each.recv(2000)
            _, _, position, arrival, instance, kind, _, _ = struct.unpack("!IqQqBBcB", datagram[-32:])
            if kind == 3:
                assert (datagram[:-32], instance) == (event(v=position), number)
                assert abs(arrival / 1e6 - time.time()) < PATIENCE
                got.append(position)
        assert sorted(got) == wanted
    assert (weir.source()["in_kernel"], weir.source()["copies"]) == (8, 26)


def start_instance(network, host):
    instance = network.start(host, WEIR, "offload", "instance", "--listen", f"{host.address}:7000",
                             "--server", host.server, stderr=subprocess.PIPE)
    assert b"listening" in instance.stderr.readline()
    return instance


@pytest.mark.parametrize("interfaces", ["[]", '["in0"]'])
def test_instances_on_other_hosts(rig, network, interfaces):
    instances = [start_instance(network, host) for host in network.hosts]
    weir = rig(rule("by_count", SPLIT.format(udp() + " WHERE stream = 1"), 5)
               + rule("by_time", f"SELECT sum(v) AS s FROM {udp(9000, TIME)} WHERE stream = 2 "
                      "GROUP BY hop('30ms', every => '10ms')", 4),
               f'interfaces = {interfaces}\ninstances = ["10.9.1.2:7000", "10.9.2.2:7000"]')
    wait_for(lambda: interfaces == "[]" or all(each["from_kernel"] for each in weir.status()["instances"]))
    values = list(range(100))
    network.send(9000, [event(v=v, stream=stream, ts=1000 + 10 * v) for v in values for stream in (1, 2)])
    network.send(9000, [event(stream=3, ts=3000)])
    assert [row["s"] for row in weir.take("by_count", 97)] == sums(values, 4, 1)
    assert [row["s"] for row in weir.take("by_time", 102)] == sums([0, 0, *values, 0, 0], 3, 1)

    instances[1].kill()
    instances[1].wait()
    network.send(9000, [event(v=1, stream=1)] * 10)
    weir.take("by_count", 97 + 6)
    weir.server.wait_for_log("the instance at 10.9.2.2:7000 does not answer")
    assert weir.source()["readers"][0]["lost_windows"] >= 3


def test_an_instance_does_not_overrun_its_link_when_many_windows_close(rig, network):
    keys, host = 10_000, network.hosts[0]
    with host.inside():  # The queue holds about half of the rows.
        subprocess.run("tc qdisc add dev far root tbf rate 10mbit burst 4k limit 160k".split(), check=True)
    start_instance(network, host)
    weir = rig(rule("r", f"SELECT big, sum(v) AS s FROM {udp(9000, TIME)} GROUP BY big, tumble('1s') "
                    f"HAVING big = {keys - 1}", 1), f'instances = ["{host.address}:7000"]')
    network.send(9000, [event(big=key, v=1) for key in range(keys)] + [event(ts=2000)])

    def accounted_for():
        status = weir.status()
        counts = status["instances"][0]["rows"], status["sources"][0]["readers"][0]["lost_windows"]
        return sum(counts) == keys and counts
    assert wait_for(accounted_for, "every window's row or its loss") == (keys, 0)
    assert weir.take("r", 1) == [{"big": keys - 1, "s": 1}]


def test_streams_come_and_go_without_disturbing_the_others(rig, network):
    def select(stream, size):
        return (f"SELECT sum(v) AS s FROM {udp()} WHERE stream = {stream} "
                f"GROUP BY hop(rows => {size}, every => 1)")
    weir = rig(rule("steady", select(0, 5), 3), 'interfaces = ["in0"]')
    for turn in range(1, 5):
        weir.sql(rule(f"r{turn}", select(turn, turn), turn % 2 * 4))
        assert weir.status()["tables"]["streams"] == min(turn, 2) + 1
        network.send(9000, [event(v=v, stream=stream) for v in range(21) for stream in range(5)])
        assert [row["s"] for row in weir.take(f"r{turn}", 22 - turn)] == sums(range(21), turn, 1)
        if turn > 1:
            weir.sql(f"DROP RULE r{turn - 1}")

    # A reader of every stream sends the stages to user space, with their state, until it goes.
    for statement, in_kernel in [(rule("all", f"SELECT v FROM {udp()} WHERE v = 7"), False),
                                 ("DROP RULE all", True)]:
        weir.sql(statement)
        assert (weir.source()["backend"], weir.source()["readers"][0]["in_kernel"]) == ("ebpf", in_kernel)
        network.send(9000, [event(v=v) for v in range(21)])
        assert weir.take("all", 1) == [{"v": 7}]  # Before it goes, or the row might never be made.
    assert [row["s"] for row in weir.take("steady", 6 * 21 - 4)] == sums(list(range(21)) * 6, 5, 1)


def test_odd_datagrams_are_never_misread_and_other_traffic_is_untouched(rig, network):
    weir = rig(rule("r", f"SELECT sum(v) AS s FROM {udp(host='0.0.0.0')} GROUP BY tumble(rows => 5)"))
    weir.attach()
    with open("/proc/sys/net/ipv4/ip_forward", "w") as forwarding:
        forwarding.write("1")
    for listener, address in [(socket.socket(type=socket.SOCK_DGRAM), ("10.9.0.1", 9001)),
                              (network.hosts[0].socket(), ("10.9.1.2", 9000))]:
        listener.bind(address)
        listener.settimeout(PATIENCE)
        network.sender.sendto(event(v=1000), address)
        assert listener.recv(100) == event(v=1000)

    network.send(9000, [b"", event(v=1000)[:-1], event(v=1) + bytes(600), event(v=2) + bytes(4000)])
    network.send_raw(9000, event(v=1000), damage=1)
    network.send_raw(9000, event(v=4) + b"x" * 1200)
    network.sender.setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, b"\1\1\1\1")
    network.send(9000, [event(v=8)])
    socket.socket(type=socket.SOCK_DGRAM).sendto(event(v=16), ("127.0.0.1", 9000))
    assert weir.take("r", 1) == [{"s": 31}]
    source = weir.source()
    assert [source[name] for name in ("received", "short", "oversized", "left_to_socket")] == [7, 2, 3, 3]
    described = json.loads(weir.server.http("/api/v1/rules/r"))
    assert (described["rows_in"], described["rejected"]["unparsable"]) == (7, 2)
    assert "runs in the kernel (eBPF)" in weir.offload("status").stdout
    assert weir.sql("EXPLAIN RULE r")[-1] == {"plan": "runs in the kernel (eBPF), on in0"}


def test_a_full_table_is_reported_and_the_rule_does_the_rest(rig, network):
    weir = rig(rule("r", f"SELECT k, sum(v) AS s FROM {udp()} GROUP BY k, tumble(rows => 2)"),
               'interfaces = ["in0"]\nmax_streams = 2')
    network.send(9000, [event(k=k, v=k) for _ in range(2) for k in range(4)])
    assert sorted(row["s"] for row in weir.take("r", 4)) == [0, 2, 4, 6]
    assert "table is full: it has room for 2 keys (max_streams" in weir.server.log()
    assert (weir.source()["table_full"], weir.status()["tables"]["keys"]) == (4, 2)


def test_a_detector_keeps_its_state_over_a_restart_and_a_pause(rig, network):
    weir = rig(rule("r", f"SELECT sum(v) AS s FROM {udp()} GROUP BY tumble(rows => 3)"),
               'interfaces = ["in0"]')
    network.send(9000, [event(v=1)])
    assert weir.server.stop() == 0
    assert filters_on("in0") == ""
    weir.server.start()
    weir.subscribe()
    for statement, value in [("PAUSE RULE r", 100), ("RESUME RULE r", 2), ("SHOW RULES", 4)]:
        weir.sql(statement)
        network.send(9000, [event(v=value)])
    assert weir.take("r", 1) == [{"s": 7}]


@pytest.mark.parametrize("cleaned_by", ["detach", "the next start"])
def test_after_a_crash_nothing_swallows_traffic(rig, network, cleaned_by):
    weir = rig(rule("r", f"SELECT v FROM {udp()} WHERE v > 100"))
    weir.attach()
    weir.server.kill()
    assert "weir_gate" in filters_on("in0")
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("10.9.0.1", 9000))
        listener.settimeout(0.05)

        def arrives():
            network.send(9000, [event(v=1)])
            try:
                return listener.recv(100)
            except TimeoutError:
                return None
        wait_for(arrives, "a datagram that the filter would have dropped")
    if cleaned_by == "detach":
        assert weir.offload("detach", "in0").stderr == "detached from in0\n"
    else:
        assert "that a crash had left on in0" in weir.server.start().log()
    assert filters_on("in0") == ""


def test_one_server_at_a_time_has_an_interface(rig):
    first, second = rig("", name="first"), rig("", name="second")
    first.attach()
    for command in ("attach", "detach"):
        assert "a server that is running has attached to in0" in second.offload(command, "in0").stderr
    assert "there is no interface 'in9'" in first.offload("attach", "in9").stderr
    assert "weir_gate" in filters_on("in0")


def test_without_privileges_the_rule_runs_in_user_space(rig, network):
    def drop_capabilities():
        from network import libc
        pr_capbset_drop, pr_cap_ambient, clear_all = 24, 47, 4
        libc.prctl(pr_cap_ambient, clear_all, 0, 0, 0)
        for capability in (12, 21, 38, 39):  # NET_ADMIN, SYS_ADMIN, PERFMON and BPF.
            assert libc.prctl(pr_capbset_drop, capability, 0, 0, 0) == 0

    weir = rig(rule("r", f"SELECT v FROM {udp()} WHERE v > 1"), 'interfaces = ["in0"]',
               preexec_fn=drop_capabilities)
    assert weir.server.log().count("user space: loading eBPF is not permitted") == 1
    refused = weir.offload("attach", "in0")
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    network.send(9000, [event(v=1), event(v=2)])
    assert weir.take("r", 1) == [{"v": 2}]
    assert (weir.source()["backend"], weir.source()["dropped"]) == ("user", 1)
