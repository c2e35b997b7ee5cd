"""A Weir server as a child process, and a Paho client that waits for what it asks."""
import os
import queue
import re
import signal
import socket
import subprocess
import time
import urllib.request

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

WEIR = os.environ.get("WEIR", "weir")
PATIENCE = int(os.environ.get("WEIR_PATIENCE", 60))


def wait_for(condition, what="a condition"):
    """Returns the first true value that condition() gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def properties(packet, **values):
    made = Properties(packet)
    for name, value in values.items():
        setattr(made, name, value)
    return made


class Server:
    """Runs in `folder`, with its data in folder/data. A restart keeps the MQTT port."""

    def __init__(self, folder, *args, config="", files=None, port=0, http_port=0, **popen):
        folder.mkdir(exist_ok=True)
        self.folder, self.data, self.args, self.port, self.popen = folder, folder / "data", args, port, popen
        self.http_port, self.expected_to_run = http_port, False
        for name, text in {"weir.toml": config, **(files or {})}.items():
            (folder / name).write_text(text)

    def command(self):
        own_listeners = "[[listener]]" in (self.folder / "weir.toml").read_text()
        listener = [] if own_listeners else ["--mqtt", f"127.0.0.1:{self.port}"]
        return [WEIR, "serve", *map(str, self.args), "-c", "weir.toml", "--data", str(self.data),
                "--http", f"127.0.0.1:{self.http_port}", *listener]

    def start(self):
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, stderr=log, **self.popen)
        self.expected_to_run = True
        self.url = self.wait_for_log(r"ready, with HTTP on (\S+)")[1]
        self.ports = [int(port) for port in re.findall(r"listening on \w+://\S+:(\d+)", self.log())]
        self.port = self.ports[0]
        self.token = (self.data / "token").read_text().strip()
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.expected_to_run = False
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    def reload(self):
        """Returns whether the server took the new configuration."""
        def outcomes():
            return re.findall("reloaded the configuration|the reload failed", self.log())
        before = len(outcomes())
        self.process.send_signal(signal.SIGHUP)
        return wait_for(lambda: outcomes()[before:], "a reload")[0].startswith("reloaded")

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def wait_for_log(self, pattern):
        def search():
            assert self.process.poll() is None, self.log()
            return re.search(pattern, self.log())
        return wait_for(search, f"'{pattern}' in the log")

    def http(self, path, body=None):
        request = urllib.request.Request(self.url + path, body and body.encode(),
                                         {"Authorization": f"Bearer {self.token}"})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as reply:
            return reply.read().decode()

    def metric(self, name):
        """`name` includes any labels, as /metrics prints them."""
        return float(re.search(rf"^{re.escape(name)} (\S+)$", self.http("/metrics"), re.M)[1])


class Client:
    """`prepare` is given the Paho client before it connects. Other keywords are CONNECT properties."""

    def __init__(self, port, client_id="", version=5, persistent=False, prepare=None, transport="tcp",
                 keepalive=600, **connect_properties):
        self.messages, self.acks = queue.Queue(), queue.Queue()
        if version == 5:
            self.paho = mqtt.Client(client_id, protocol=mqtt.MQTTv5, transport=transport)
            if persistent:
                connect_properties.setdefault("SessionExpiryInterval", 3600)
            options = {"clean_start": not persistent,
                       "properties": properties(PacketTypes.CONNECT, **connect_properties)}
        else:
            self.paho = mqtt.Client(client_id, not persistent, protocol=version, transport=transport)
            options = {}
        self.paho._reconnect_on_failure = False
        self.paho.max_inflight_messages_set(500)
        self.paho.on_message = lambda _, __, message: self.messages.put(message)
        self.paho.on_connect = lambda _, __, flags, code, *rest: self.acks.put((flags, code))
        self.paho.on_subscribe = lambda _, __, ___, codes, *rest: self.acks.put(codes)
        if prepare:
            prepare(self.paho)
        self.paho.connect("127.0.0.1", port, keepalive, **options)
        self.paho.loop_start()
        flags, code = self.acks.get(timeout=PATIENCE)
        self.session_present, self.code = bool(flags["session present"]), getattr(code, "value", code)

    def subscribe(self, topic, qos=0, **options):
        """Returns the code in the SUBACK."""
        self.paho.subscribe(topic, qos, **options)
        code = self.acks.get(timeout=PATIENCE)[0]
        return getattr(code, "value", code)

    def publish(self, topic, payload="", qos=1, retain=False, **values):
        self.publish_all(topic, [payload], qos, retain, **values)

    def publish_all(self, topic, payloads, qos=1, retain=False, **values):
        """Returns once every one is acknowledged."""
        extra = properties(PacketTypes.PUBLISH, **values) if values else None
        for sent in [self.paho.publish(topic, payload, qos, retain, extra) for payload in payloads]:
            sent.wait_for_publish(PATIENCE)
            assert sent.is_published()

    def receive(self):
        return self.messages.get(timeout=PATIENCE)

    def payloads(self, count):
        return [self.receive().payload.decode() for _ in range(count)]

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()
