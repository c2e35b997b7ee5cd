"""`weir fabric` as a process, with switches played by sockets."""
import json
import re
import socket
import ssl
import struct
import subprocess

import pytest

from harness import PATIENCE, WEIR, wait_for
from peers import make_certificate

KEY = 'key_file = "key"\n'
NODE = KEY + 'interface = "lo"\ntopics = ["#"]\n'


def weir(folder, *args):
    return subprocess.run([WEIR, *args], cwd=folder, capture_output=True, text=True, timeout=PATIENCE)


def status(folder):
    return json.loads(weir(folder, "fabric", "status", "--json").stdout)


def configure(folder, table):
    (folder / "key").write_text("k" * 32 + "\n")
    (folder / "weir.toml").write_text("[fabric]\n" + table)


@pytest.fixture
def controller(tmp_path):
    """controller(table) starts one, and gives its OpenFlow port."""
    started = []

    def start(table=KEY):
        configure(tmp_path, table)
        with open(tmp_path / "log", "w") as log:
            started.append(
                subprocess.Popen(
                    [WEIR, "fabric", "-c", "weir.toml", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"],
                    cwd=tmp_path,
                    stderr=log,
                )
            )
        return int(wait_for(lambda: re.search(r"OpenFlow on \S+:(\d+)", (tmp_path / "log").read_text()))[1])

    yield start
    for process in started:
        process.terminate()
        assert process.wait(PATIENCE) == 0


def message(kind, body=b"", xid=0, version=4):
    return struct.pack("!BBHI", version, kind, 8 + len(body), xid) + body


class Switch:
    def __init__(self, port, tls=None):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        if tls:
            self.socket = tls.wrap_socket(self.socket)
        self.input = self.socket.makefile("rb")

    def expect(self, wanted):
        while True:
            _, kind, length, xid = struct.unpack("!BBHI", self.input.read(8))
            body = self.input.read(length - 8)
            if kind == wanted:
                return xid, body

    def join(self, number):
        self.socket.sendall(message(0))
        self.socket.sendall(message(6, struct.pack("!Q16x", number), self.expect(5)[0]))
        for _ in range(2):
            xid, request = self.expect(18)
            self.socket.sendall(message(19, request[:8], xid))
        self.socket.sendall(message(21, xid=self.expect(20)[0]))
        return self

    def answers(self):
        self.socket.sendall(message(2, b"ping", 77))
        return self.expect(3) == (77, b"ping")

    def wait_for_close(self):
        try:
            self.input.read()
        except ConnectionResetError:
            pass


def test_a_malformed_message_drops_that_connection_alone(controller, tmp_path):
    port = controller()
    good = Switch(port).join(1)
    for bad, why in [
        (b"GET / HTTP/1.1\r\n\r\n", "not OpenFlow 1.3"),
        (b"\x04\x02\x00\x03\0\0\0\0", "shorter than"),
        (message(200), "unknown type"),
        (message(10, bytes(16) + b"\0\1\xff\xff"), "malformed"),
        (message(12, bytes(9)), "malformed"),
        (message(0), "one HELLO"),
    ]:
        switch = Switch(port).join(2)
        before = (tmp_path / "log").read_text().count(why)
        switch.socket.sendall(bad)
        switch.wait_for_close()
        assert (tmp_path / "log").read_text().count(why) == before + 1
        assert good.answers()
    old = Switch(port)
    old.socket.sendall(message(0, version=1))
    assert old.expect(1)[1][:4] == bytes(4)  # HELLO_FAILED, INCOMPATIBLE
    assert [each["switch"] for each in status(tmp_path)["switches"]] == ["0000000000000001"]
    assert re.search(
        r"Switches\n.*flow_budget.*\n(.*\n)?.*0000000000000001", weir(tmp_path, "fabric", "status").stdout
    )


def test_with_tls_only_a_switch_with_a_certificate_joins(controller, tmp_path):
    for name in ("controller", "switch", "stranger"):
        make_certificate(tmp_path, name, "IP:127.0.0.1")
    port = controller(KEY + 'cert = "controller.pem"\nkey = "controller.key"\nclient_ca = "switch.pem"\n')

    def tls(name):
        context = ssl.create_default_context(cafile=tmp_path / "controller.pem")
        context.check_hostname = False
        if name:
            context.load_cert_chain(tmp_path / f"{name}.pem", tmp_path / f"{name}.key")
        return context

    for context in (tls("stranger"), tls(None), None):
        with pytest.raises((OSError, struct.error)):
            Switch(port, context).join(1)
    assert Switch(port, tls("switch")).join(2).answers()


def test_status_needs_the_token(controller, tmp_path):
    controller()
    (tmp_path / "weir-fabric/token").write_text("another" * 5)
    done = weir(tmp_path, "fabric", "status")
    assert done.returncode != 0 and "token" in done.stderr


@pytest.mark.parametrize(
    "table, complaint",
    [
        (KEY + 'listen = "0.0.0.0:6653"', "client_ca"),
        (KEY + 'cert = "c"\nkey = "k"', "needs the key 'client_ca'"),
        ('key_file = "short"', "shorter than 32"),
        (KEY + "trees = 3", "1, 2, 4 or 8"),
        (KEY + "flow_budgt = 50", "flow_budget"),
        (NODE, "needs the key 'attributes'"),
        (NODE + 'attributes = [{name = "a", min = 1, max = 1}]', "above 'min'"),
        (NODE + 'attributes = [{name = "a", min = 0, max = inf}]', "must be a number"),
        (NODE + 'attributes = [{name = "a + 1", min = 0, max = 1}]', "not a field"),
        (
            NODE
            + "attributes = ["
            + ",".join(f'{{name = "a{i}", min = 0, max = 1}}' for i in range(9))
            + "]",
            "at most 8",
        ),
    ],
)
def test_a_bad_configuration_is_refused(tmp_path, table, complaint):
    configure(tmp_path, table)
    (tmp_path / "short").write_text("secret")
    done = weir(tmp_path, "fabric", "-c", "weir.toml", "--http", "127.0.0.1:0")
    assert done.returncode == 2 and complaint in done.stderr, done.stderr


def test_a_node_on_the_fabric_must_be_in_a_cluster(tmp_path):
    configure(tmp_path, NODE + 'attributes = [{name = "a", min = 0, max = 1}]')
    done = weir(tmp_path, "serve", "-c", "weir.toml", "--mqtt", "127.0.0.1:0", "--http", "127.0.0.1:0")
    assert done.returncode == 2 and "[cluster]" in done.stderr, done.stderr
