"""Who may use the HTTP port, over TLS too, and how commands reach it."""

import http.client
import http.server
import os
import socket
import ssl
import subprocess
import threading

import pytest

from harness import PATIENCE, WEIR, free_port, wait_for
from peers import make_certificate
from rules import request, weir


def status_of(server, path, context=None, **headers):
    address = server.url.split("//")[1]
    connection = (http.client.HTTPSConnection(address, context=context, timeout=PATIENCE) if context
                  else http.client.HTTPConnection(address, timeout=PATIENCE))
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def record(*arguments, token=""):
    return subprocess.run([WEIR, "record", *map(str, arguments)], env={**os.environ, "WEIR_TOKEN": token},
                          capture_output=True, text=True, timeout=PATIENCE)


def test_only_health_and_local_metrics_need_no_token(server):
    bearer = f"Bearer {server.token}"
    assert [status_of(server, path) for path in ("/healthz", "/metrics", "/api/v1/none")] == [200, 200, 401]
    assert status_of(server, "/api/v1/none", Authorization=bearer) == 404
    assert status_of(server, "/api/v1/none", Authorization=bearer, Host="other.example") == 403
    assert status_of(server, "/api/v1/none", Authorization=bearer, Origin="http://other.example") == 403


def test_https_serves_commands_and_takes_a_renewed_certificate(serve, tmp_path):
    cert, key = make_certificate(tmp_path, "api", "IP:127.0.0.1")
    server = serve(config=f'[http]\ncert = "{cert}"\nkey = "{key}"')
    old = ssl.create_default_context(cafile=cert)
    assert status_of(server, "/healthz", old) == 200
    assert "certificate" in record("--data", server.data).stderr
    refused = record("--server", server.url, "--cafile", cert, token="wrong")
    assert (refused.returncode, "refused the token from WEIR_TOKEN" in refused.stderr) == (1, True)

    make_certificate(tmp_path, "api", "IP:127.0.0.1")
    assert server.reload()
    assert status_of(server, "/healthz", ssl.create_default_context(cafile=cert)) == 200
    with pytest.raises(ssl.SSLCertVerificationError):
        status_of(server, "/healthz", old)


def test_a_missing_token_or_server_is_explained(tmp_path):
    assert "set WEIR_TOKEN" in record("--data", tmp_path).stderr
    assert "is weir serve running?" in record("--server", f"127.0.0.1:{free_port()}", token="t").stderr


def test_record_keeps_whole_lines_when_its_stream_breaks():
    asked = []

    class Breaking(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                             b"5\r\none\nt\r\n6\r\nwo\nthr\r\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Breaking) as stand_in:
        threading.Thread(target=stand_in.handle_request, daemon=True).start()
        done = record("--server", f"127.0.0.1:{stand_in.server_port}", "-t", "a/+", "-t", "b/#", token="t")
    assert asked == [("/api/v1/record?topic=a%2F%2B&topic=b%2F%23", "Bearer t")]
    assert (done.stdout, done.returncode) == ("one\ntwo\n", 1)
    assert "went away" in done.stderr


def test_record_reports_the_servers_error_and_keeps_it_out_of_the_capture():
    class Ending(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\none\n{"error":"it fell behind","failed":true}\n')

    with http.server.HTTPServer(("127.0.0.1", 0), Ending) as stand_in:
        threading.Thread(target=stand_in.handle_request, daemon=True).start()
        done = record("--server", f"127.0.0.1:{stand_in.server_port}", "-C", 2, token="t")
    assert (done.stdout, done.returncode) == ("one\n", 1)
    assert "it fell behind" in done.stderr


def test_https_says_goodbye_where_only_the_close_ends_an_answer(serve, tmp_path):
    cert, key = make_certificate(tmp_path, "api", "IP:127.0.0.1")
    server = serve(config=f'[http]\ncert = "{cert}"\nkey = "{key}"')
    strict = ssl.create_default_context(cafile=cert)
    strict.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    plain = socket.create_connection(("127.0.0.1", int(server.url.split(":")[-1])), PATIENCE)
    with strict.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False) as client:
        client.sendall(f"POST /api/v1/sql HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {server.token}"
                       "\r\nContent-Length: 13\r\n\r\nSELECT 1 AS a".encode())
        assert client.makefile("rb").read().endswith(b'\r\n\r\n{"a":1}\n')


def test_a_trailer_too_long_for_the_parser_is_refused(server):
    with socket.create_connection(("127.0.0.1", int(server.url.split(":")[-1])), PATIENCE) as client:
        client.sendall(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                       b"0\r\nX: " + b"y" * 70_000 + b"\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 431"
    assert status_of(server, "/healthz") == 200


def test_a_backup_that_ends_early_is_not_kept(server, tmp_path):
    whole = request(server, "GET", "/api/v1/backup").read()

    class Short(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + whole[:-4096])

    with http.server.HTTPServer(("127.0.0.1", 0), Short) as stand_in:
        threading.Thread(target=stand_in.handle_request, daemon=True).start()
        done = weir("backup", tmp_path / "copy", "--server", f"127.0.0.1:{stand_in.server_port}",
                    "--data", server.data, status=1)
    assert "not a whole store" in done.stderr and not list((tmp_path / "copy").iterdir())


def test_webhooks_are_verified_against_the_systems_cas_which_are_read_once(serve, connect, tmp_path):
    cert, key = make_certificate(tmp_path, "untrusted", "IP:127.0.0.1")
    target = serve(name="target", config=f'[http]\ncert = "{cert}"\nkey = "{key}"')
    rule = f"CREATE RULE r AS SELECT value FROM topic('t') INTO http('{target.url}/{{value}}')"
    server = serve("r.sql", files={"r.sql": rule})

    def bytes_read():
        with open(f"/proc/{server.process.pid}/io") as counts:
            return int(counts.readline().split()[1])
    before = bytes_read()
    connect(server.port).publish_all("t", map(str, range(20)))
    server.wait_for_log("self.signed certificate")
    wait_for(lambda: server.metric('weir_sink_failures_total{rule="r"}') >= 20)
    assert server.metric('weir_sink_refused_total{rule="r"}') == 0
    assert bytes_read() - before < 5 * os.path.getsize("/etc/ssl/certs/ca-certificates.crt")
