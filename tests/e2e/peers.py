"""Other people's programs for Weir to talk to, and a link between them that can be cut."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import threading
import time

import paho.mqtt.client as paho

PATIENCE = 60


def wait_for(condition, what=""):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting {what}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(folder, name, alt_name):
    """A self-signed certificate, which is also its own CA. Returns its path and its key's."""
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-days", "2", "-subj", f"/CN={name}", "-addext", f"subjectAltName={alt_name}",
                    "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


class Mosquitto:
    """`settings` follow the first listener's line."""

    def __init__(self, folder, settings="allow_anonymous true"):
        self.port = free_port()
        self.process = None
        self.log = folder / f"mosquitto-{self.port}.log"
        self.config = folder / f"mosquitto-{self.port}.conf"
        self.config.write_text(f"user {getpass.getuser()}\nmax_queued_messages 0\nlog_type all\n"
                               f"listener {self.port} 127.0.0.1\n{settings}\n")

    def start(self):
        program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        with self.log.open("w") as log:
            self.process = subprocess.Popen([program, "-c", self.config], stderr=log)
        wait_for(lambda: " running" in self.log.read_text(), "for Mosquitto to start")
        return self

    def wait_for_subscriptions(self, count=1):
        wait_for(lambda: self.log.read_text().count("Sending SUBACK") >= count, "for a subscription")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Client:
    """A connected Paho MQTT 5 client that keeps what it receives."""

    def __init__(self, port, *filters, credentials=None):
        self.messages = []
        self.paho = paho.Client(protocol=paho.MQTTv5)
        self.paho.on_message = lambda _client, _data, message: self.messages.append(message)
        subscribed = threading.Event()
        self.paho.on_subscribe = lambda *_: subscribed.set()
        if credentials:
            self.paho.username_pw_set(*credentials)
        self.paho.connect("127.0.0.1", port)
        self.paho.loop_start()
        wait_for(self.paho.is_connected, "to connect")
        if filters:
            options = paho.SubscribeOptions(qos=2, retainAsPublished=True)
            self.paho.subscribe([(each, options) for each in filters])
            assert subscribed.wait(PATIENCE)

    def publish(self, topic, *payloads, qos=1, **options):
        sent = [self.paho.publish(topic, payload, qos, **options) for payload in payloads]
        wait_for(lambda: all(each.is_published() for each in sent), "for acknowledgements")

    def payloads(self):
        return [message.payload.decode() for message in list(self.messages)]

    def wait_for(self, payload):
        """Returns every payload so far, once this one is among them."""
        wait_for(lambda: payload in self.payloads(), f"for {payload!r}")
        return self.payloads()

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()


class Link:
    """A TCP proxy. While `silent`, it swallows what either side sends, and keeps their closing to itself."""

    def __init__(self, far_port):
        self.far_port = far_port
        self.silent = False
        self.swallowed = bytearray()
        self.cut_after_bytes = None
        self.sockets = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                if self.silent or not is_listening(self.far_port):
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self.far_port))
                self.sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        copied, lost_some = 0, False
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                lost_some = lost_some or self.silent
                if lost_some:
                    self.swallowed += data
                    continue
                sink.sendall(data)
                copied += len(data)
                if self.cut_after_bytes and copied > self.cut_after_bytes:
                    break
        if not (lost_some or self.silent):
            _shut_down(source, sink)

    def close(self):
        _shut_down(self.listener, *self.sockets)
        for each in (self.listener, *self.sockets):
            each.close()


def _shut_down(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


class Peers(contextlib.ExitStack):
    """Makes the above, and ends them with the test."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def mosquitto(self, *settings):
        broker = Mosquitto(self.folder, *settings)
        self.callback(broker.kill)
        return broker

    def client(self, *arguments, **options):
        return self.enter_context(contextlib.closing(Client(*arguments, **options)))

    def link(self, far_port):
        return self.enter_context(contextlib.closing(Link(far_port)))

    def process(self, *command, **options):
        process = self.enter_context(subprocess.Popen([str(word) for word in command], **options))
        self.callback(process.kill)
        return process
