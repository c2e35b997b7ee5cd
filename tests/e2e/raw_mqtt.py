"""MQTT byte by byte, for what a client library will not send or does not show."""
import socket
import struct

from harness import PATIENCE


def text(value):
    return struct.pack(">H", len(value)) + value


def packet(first, body):
    length, header = len(body), bytes([first])
    while length > 127:
        header += bytes([length & 127 | 128])
        length >>= 7
    return header + bytes([length]) + body


def connect_packet(client_id=b"", keep_alive=0):
    return packet(0x10, text(b"MQTT") + b"\5\2" + struct.pack(">H", keep_alive) + b"\0" + text(client_id))


def publish_packet(topic, payload, packet_id=0):
    """At QoS 1 if it has an identifier."""
    identifier = struct.pack(">H", packet_id) if packet_id else b""
    return packet(0x32 if packet_id else 0x30, text(topic) + identifier + b"\0" + payload)


class Raw:
    """An MQTT 5 connection; with client_id=None, one that has said nothing yet."""

    def __init__(self, port, client_id=b"", keep_alive=0):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.stream = self.socket.makefile("rb")
        self.send = self.socket.sendall
        if client_id is not None:
            self.send(connect_packet(client_id, keep_alive))
            assert self.read()[1][1] == 0

    def read(self):
        """The first byte and the body, or None at the end."""
        if not (first := self.stream.read(1)):
            return None
        length = shift = 0
        while (digit := self.stream.read(1)[0]) > 127:
            length, shift = length | (digit & 127) << shift, shift + 7
        return first[0], self.stream.read(length | digit << shift)

    def subscribe(self, topic, qos):
        self.send(packet(0x82, b"\0\1\0" + text(topic) + bytes([qos])))
        assert self.read() == (0x90, b"\0\1\0" + bytes([qos]))

    def read_reason(self):
        """Of the next packet, which must be a PUBACK."""
        first, body = self.read()
        assert first == 0x40
        return body[2] if len(body) > 2 else 0

    def publish(self, topic, payload):
        self.send(publish_packet(topic, payload, 1))
        return self.read_reason()

    def close(self):
        self.stream.close()
        self.socket.close()
