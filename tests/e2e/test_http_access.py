"""Who may use the HTTP port, over TLS too, and how commands reach it."""

import http.client
import http.server
import os
import ssl
import subprocess
import threading

import pytest

from harness import PATIENCE, WEIR, free_port
from peers import make_certificate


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
