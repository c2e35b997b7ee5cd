"""TLS, WebSocket, credentials and reloading."""
import shutil
import ssl
import subprocess

import pytest

from harness import PATIENCE, WEIR
from peers import make_certificate
from raw_mqtt import Raw, connect_packet

LISTENER = '[[listener]]\naddress = "127.0.0.1:0"\n'
TLS = 'cert = "../server.pem"\nkey = "../server.key"\n'
WEBSOCKET = 'protocol = "websocket"\n'
UPGRADE = (b"GET /mqtt HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n"
           b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n"
           b"Sec-WebSocket-Protocol: chat, mqtt\r\n\r\n")


@pytest.fixture
def ca(tmp_path):
    return str(make_certificate(tmp_path, "server", "IP:127.0.0.1")[0])


def frame(first, payload):
    """Masked with zeros."""
    return bytes([first, 0x80 | len(payload)]) + bytes(4) + payload


def upgraded(server):
    client = Raw(server.port, None)
    client.send(UPGRADE)
    return client, list(iter(client.stream.readline, b"\r\n"))


def write_passwords(path, **passwords):
    path.write_text("")
    for user, password in passwords.items():
        subprocess.run(["mosquitto_passwd", "-b", path, user, password], check=True, timeout=PATIENCE)


def login(user, password):
    return lambda paho: paho.username_pw_set(user, password)


@pytest.mark.parametrize("tls, websocket", [(True, False), (False, True), (True, True)])
def test_small_and_large_messages_cross_to_a_plain_listener(serve, connect, ca, tls, websocket):
    server = serve(config=LISTENER + LISTENER + TLS * tls + WEBSOCKET * websocket)
    plain = connect(server.ports[0])
    wrapped = connect(server.ports[1], transport="websockets" if websocket else "tcp",
                      prepare=lambda paho: tls and paho.tls_set(ca))
    plain.subscribe("up", 1)
    wrapped.subscribe("down", 1)
    payloads = ["", "small", "0123456789" * 30_000, "last"]
    wrapped.publish_all("up", payloads)
    plain.publish_all("down", payloads)
    assert plain.payloads(4) == payloads
    assert wrapped.payloads(4) == payloads


def test_a_client_certificate_is_required_and_names_the_user(serve, ca, tmp_path):
    known = make_certificate(tmp_path, "sensor", "DNS:sensor")
    stranger = make_certificate(tmp_path, "stranger", "DNS:stranger")
    server = serve(files={"acl": "pattern write own/%u\n"},
                   config='[auth]\nacl_file = "acl"\n' + LISTENER + TLS
                   + 'client_ca = "../sensor.pem"\nuse_identity_as_username = true')

    def publish(topic, identity):
        flags = ["--cert", identity[0], "--key", identity[1]] if identity else []
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(server.port), "--cafile", ca, *flags]
        return subprocess.call([*command, "-u", "other", "-q", "1", "-t", topic, "-n"], timeout=PATIENCE)

    assert publish("own/sensor", None) != 0
    assert publish("own/stranger", stranger) != 0
    server.wait_for_log("TLS failed: self.signed certificate")
    assert publish("own/sensor", known) == publish("own/other", known) == 0
    assert server.metric("weir_messages_received_total") == server.metric("weir_messages_denied_total") == 1
    assert "a message on 'own/other'" in server.log()


def test_the_client_ca_may_be_an_intermediate_and_its_root_is_then_not_trusted(serve, ca, tmp_path):
    root = make_certificate(tmp_path, "root", "DNS:root")
    plant = make_certificate(tmp_path, "plant", "DNS:plant", signer=root)
    server = serve(config=LISTENER + TLS + 'client_ca = "../plant.pem"')

    def publish(signer):
        cert, key = make_certificate(tmp_path, "sensor", "DNS:sensor", signer=signer)
        return subprocess.call(["mosquitto_pub", "-h", "127.0.0.1", "-p", str(server.port), "--cafile", ca,
                                "--cert", cert, "--key", key, "-q", "1", "-t", "t", "-n"], timeout=PATIENCE)

    assert publish(plant) == 0
    assert publish(root) != 0


def test_websocket_follows_rfc_6455(serve):
    client, head = upgraded(serve(config=LISTENER + WEBSOCKET))
    assert b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n" in head
    assert b"Sec-WebSocket-Protocol: mqtt\r\n" in head
    hello = connect_packet(b"c")
    client.send(frame(0x02, hello[:5]) + frame(0x89, b"ping") + frame(0x80, hello[5:]))
    assert client.stream.read(6) == b"\x8a\4ping"
    assert client.read()[1][0] == 0x20
    client.send(frame(0x88, b"\x03\xe8"))
    assert client.stream.read() == b"\x88\2\x03\xe8"


@pytest.mark.parametrize("sent, why", [(frame(0x81, b"text"), "binary"), (b"\x82\1x", "malformed")])
def test_a_bad_websocket_frame_closes_the_connection(serve, sent, why):
    server = serve(config=LISTENER + WEBSOCKET)
    client, _ = upgraded(server)
    client.send(sent)
    assert client.stream.read()[0] == 0x88
    server.wait_for_log(why)


@pytest.mark.parametrize("sent", [b"GET / HTTP/1.1\r\n\r\n", connect_packet(), b"GET /" + b"x" * 20_000],
                         ids=["plain HTTP", "plain MQTT", "endless"])
def test_anything_but_an_upgrade_gets_a_400(serve, sent):
    client = Raw(serve(config=LISTENER + WEBSOCKET).port, None)
    client.send(sent)
    assert client.stream.read().startswith(b"HTTP/1.1 400")


def test_a_reload_changes_users_and_acls_without_dropping_anyone(serve, connect, tmp_path):
    write_passwords(tmp_path / "passwd", ada="one")
    server = serve(config='[auth]\npassword_file = "../passwd"\nacl_file = "acl"',
                   files={"acl": "user ada\ntopic write #\ntopic read old\n"})
    assert connect(server.port).code == 0x87
    assert connect(server.port, prepare=login("ada", "wrong")).code == 0x86
    ada = connect(server.port, prepare=login("ada", "one"))
    ada.subscribe("#")

    def readable():
        for topic in ("old", "new"):
            ada.publish(topic, topic)
        return ada.payloads(1)

    assert readable() == ["old"]
    write_passwords(tmp_path / "passwd", bob="two")
    (server.folder / "acl").write_text("nonsense\n")
    assert not server.reload()
    assert readable() == ["old"]
    assert connect(server.port, prepare=login("bob", "two")).code == 0x86

    (server.folder / "acl").write_text("user ada\ntopic write #\ntopic read new\n")
    assert server.reload()
    assert readable() == ["new"]
    assert connect(server.port, prepare=login("bob", "two")).code == 0
    assert connect(server.port, prepare=login("ada", "one")).code == 0x86


def test_another_user_taking_a_session_does_not_get_its_queue(serve, connect):
    server = serve(config='[auth]\nacl_file = "acl"',
                   files={"acl": "user ada\ntopic #\nuser eve\ntopic open\n"})
    owner = connect(server.port, "id", persistent=True, prepare=login("ada", ""))
    owner.subscribe("#", 1)
    owner.close()
    publisher = connect(server.port, prepare=login("ada", ""))
    for topic in ("secret", "open"):
        publisher.publish(topic, topic)
    assert connect(server.port, "id", persistent=True, prepare=login("eve", "")).payloads(1) == ["open"]
    assert server.metric('weir_messages_dropped_total{reason="denied"}') == 1
    server.wait_for_log("queued for 'id': it may no longer read 'secret'")


def test_a_reload_changes_the_certificate_but_not_the_listeners(serve, connect, ca, tmp_path):
    server = serve(config=LISTENER + TLS)
    old_ca = shutil.copy(ca, tmp_path / "old.pem")
    before = connect(server.port, prepare=lambda paho: paho.tls_set(ca))
    make_certificate(tmp_path, "server", "IP:127.0.0.1")
    assert server.reload()
    with pytest.raises(ssl.SSLCertVerificationError):
        connect(server.port, prepare=lambda paho: paho.tls_set(str(old_ca)))
    before.subscribe("t")
    connect(server.port, prepare=lambda paho: paho.tls_set(ca)).publish("t", "still here")
    assert before.payloads(1) == ["still here"]
    (server.folder / "weir.toml").write_text(LISTENER)
    assert not server.reload()
    assert "needs a restart" in server.log()


def test_an_open_listener_off_loopback_is_refused(tmp_path):
    done = subprocess.run([WEIR, "serve", "--mqtt", "192.0.2.1:0"], cwd=tmp_path, capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 2
    assert "allow_anonymous" in done.stderr


def test_a_failed_reload_gives_the_same_hint_as_a_failed_start(server):
    (server.folder / "weir.toml").write_text("[limit]")
    assert not server.reload()
    assert "unknown key 'limit'; did you mean 'limits'?" in server.log()
