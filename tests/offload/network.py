"""Network namespaces with no names, so that nothing is left of them however a test ends."""
import contextlib
import ctypes
import os
import socket
import struct
import subprocess

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def check(status):
    assert status == 0, os.strerror(ctypes.get_errno())


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


class Peer:
    """10.9.N.2, on an interface `far`, whose other end `name` is the test's 10.9.N.1."""

    def __init__(self, name, number):
        self.home, self.address, self.server = current(), f"10.9.{number}.2", f"10.9.{number}.1"
        check(libc.unshare(CLONE_NEWNET))
        self.namespace = current()
        ip(f"link add far type veth peer name {name} netns /proc/{os.getpid()}/fd/{self.home}",
           f"address add {self.address}/24 dev far", "link set far up", "link set lo up",
           f"route add default via {self.server}")
        check(libc.setns(self.home, CLONE_NEWNET))
        ip(f"address add {self.server}/24 dev {name}", f"link set {name} up")

    @contextlib.contextmanager
    def inside(self):
        check(libc.setns(self.namespace, CLONE_NEWNET))
        try:
            yield
        finally:
            check(libc.setns(self.home, CLONE_NEWNET))

    def socket(self, kind=socket.SOCK_DGRAM, protocol=0):
        with self.inside():
            return socket.socket(socket.AF_INET, kind, protocol)


class Network:
    def __enter__(self):
        self.outside, self.cpus = current(), os.sched_getaffinity(0)
        check(libc.unshare(CLONE_NEWNET))
        ip("link set lo up")
        self.device, self.hosts = Peer("in0", 0), [Peer("out1", 1), Peer("out2", 2)]
        self.sender, self.processes = self.device.socket(), []
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        self.sender.close()
        check(libc.setns(self.outside, CLONE_NEWNET))
        for peer in [self.device, *self.hosts]:
            os.close(peer.namespace)
            os.close(peer.home)
        os.close(self.outside)

    def send(self, port, datagrams):
        """From one CPU, since a veth keeps order only among the packets of each."""
        os.sched_setaffinity(0, {min(self.cpus)})
        for datagram in datagrams:
            self.sender.sendto(datagram, (self.device.server, port))
        os.sched_setaffinity(0, self.cpus)

    def send_raw(self, port, datagram, damage=0):
        """With a whole checksum, as from a network card, to which `damage` is added."""
        length = 8 + len(datagram)
        header = struct.pack("!HHH", 4000, port, length)
        words = (socket.inet_aton(self.device.address) + socket.inet_aton(self.device.server)
                 + struct.pack("!HH", socket.IPPROTO_UDP, length) + header + datagram + bytes(length % 2))
        checksum = 0xffff - (int.from_bytes(words, "big") + damage) % 0xffff
        with self.device.socket(socket.SOCK_RAW, socket.IPPROTO_UDP) as raw:
            raw.sendto(header + struct.pack("!H", checksum) + datagram, (self.device.server, 0))

    def start(self, peer, *command, **options):
        with peer.inside():
            self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]
