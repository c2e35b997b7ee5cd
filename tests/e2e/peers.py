"""Other people's programs for Weir to talk to, and a link between them that can be cut."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import threading

from harness import free_port, wait_for


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(folder, name, alt_name, signer=None):
    """A certificate that is also a CA, and is self-signed by default. Returns its path and its key's."""
    signing = ["-CA", signer[0], "-CAkey", signer[1]] if signer else []
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-days", "2", "-subj", f"/CN={name}", "-addext", f"subjectAltName={alt_name}",
                    "-out", cert, "-keyout", key, *signing], check=True, capture_output=True)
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
        wait_for(lambda: " running" in self.log.read_text(), "Mosquitto to start")
        return self

    def wait_for_subscriptions(self, count=1):
        wait_for(lambda: self.log.read_text().count("Sending SUBACK") >= count, "a subscription")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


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

    def link(self, far_port):
        return self.enter_context(contextlib.closing(Link(far_port)))

    def process(self, *command, **options):
        process = self.enter_context(subprocess.Popen([str(word) for word in command], **options))
        self.callback(process.kill)
        return process
