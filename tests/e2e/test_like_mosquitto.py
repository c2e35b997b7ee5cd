"""Given the same password and ACL files, Weir lets in and lets through what Mosquitto does."""

import subprocess

import pytest

from harness import PATIENCE, WEIR

ACL = """
topic read public/#
user alice
topic plant/#
topic deny plant/secret/#
topic read with space
topic write own/alice
topic read $app/#
user bob
topic read #
topic write plant/+/bob
user admin
topic #
topic $app/#
pattern read plant
pattern write device/%c/state
pattern readwrite home/%u/#
pattern deny own/%u
pattern deny home/+/locked
pattern readwrite end
"""
TOPICS = ["public", "public/a", "plant", "plant/a/bob", "plant/secret", "plant/secret/bob", "with space",
          "own/alice", "own/bob", "$app/x", "device/c/state", "device/d/state", "home/alice/a",
          "home/alice/locked", "home/bob", "home/%u/a", "/", "other"]


@pytest.fixture
def ports(serve, peers, tmp_path):
    passwords, acl = tmp_path / "passwd", tmp_path / "acl"
    passwords.touch()
    acl.write_text(ACL)
    for user, scheme in [("admin", "sha512-pbkdf2"), ("alice", "sha512-pbkdf2"), ("bob", "sha512"),
                         ("carol", "sha512-pbkdf2")]:
        subprocess.run(["mosquitto_passwd", "-H", scheme, "-b", passwords, user, f"{user}'s"], check=True)
    theirs = peers.mosquitto(f"allow_anonymous true\npassword_file {passwords}\nacl_file {acl}").start()
    ours = serve(config=f'[auth]\nallow_anonymous = true\npassword_file = "{passwords}"\nacl_file = "{acl}"')
    return theirs.port, ours.port


def as_user(user, password=None):
    return lambda paho: user and paho.username_pw_set(user, password or f"{user}'s")


def publish_each_topic(port, user):
    credentials = ["-u", user, "-P", f"{user}'s"] if user else []
    # A connection for each, since Debian's Mosquitto hangs up after it denies a message.
    for topic in [*TOPICS, "end"]:
        subprocess.run(["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-i", "c", *credentials,
                        "-q", "1", "-t", topic, "-n"], capture_output=True, timeout=PATIENCE)


@pytest.mark.parametrize("user", [None, "alice", "bob", "carol"])
@pytest.mark.parametrize("direction", ["writes", "reads"])
def test_the_same_messages_get_through(ports, connect, user, direction):
    writer, reader = (user, "admin") if direction == "writes" else ("admin", user)
    seen = []
    for port in ports:
        receiver = connect(port, "d", prepare=as_user(reader))
        for topic_filter in ("#", "$app/#"):
            receiver.subscribe(topic_filter, 1)
        publish_each_topic(port, writer)
        seen.append(list(iter(lambda: receiver.receive().topic, "end")))
    assert seen[1] == seen[0]
    assert 0 < len(seen[0]) < len(TOPICS)


def test_the_same_clients_get_in(ports, connect):
    attempts = [("alice", "alice's"), ("bob", "bob's"), ("alice", "bob's"), ("Bob", "bob's"), (None, None)]
    for port in ports:
        admitted = [connect(port, prepare=as_user(*attempt)).code == 0 for attempt in attempts]
        assert admitted == [True, True, False, False, True]


def test_a_mosquitto_conf_is_refused_with_a_pointer_to_the_manual(tmp_path):
    (tmp_path / "mosquitto.conf").write_text("listener 1883\n")
    done = subprocess.run([WEIR, "check", "-c", tmp_path / "mosquitto.conf"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "mosquitto.conf, line 1" in done.stderr and "docs/mosquitto.md" in done.stderr
