"""Talking to a server's rules: its API, its commands and a webhook for it to call."""
import contextlib
import http.server
import json
import subprocess
import threading
import urllib.error
import urllib.request

from harness import PATIENCE, WEIR, wait_for


def request(server, method, path, body=None, token=None):
    """Returns the open response, whatever its status."""
    sent = urllib.request.Request(server.url + path, body and body.encode(),
                                  {"Authorization": f"Bearer {token or server.token}"}, method=method)
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent, timeout=PATIENCE)
    except urllib.error.HTTPError as refusal:
        return refusal


def sql(server, text, status=200):
    with request(server, "POST", "/api/v1/sql", text) as reply:
        body = reply.read().decode()
        assert reply.status == status, body
    return [json.loads(line) for line in body.splitlines()]


def refusal(server, text):
    return sql(server, text, 400)[-1]["error"]


def rule_status(server, name):
    return json.loads(server.http(f"/api/v1/rules/{name}"))


def weir(*args, status=0, **options):
    done = subprocess.run([WEIR, *map(str, args)], capture_output=True, text=True, timeout=PATIENCE,
                          **options)
    assert done.returncode == status, done.stderr
    return done


def send(client, topic, *rows, **options):
    client.publish_all(topic, [json.dumps(row) for row in rows], **options)


def rows(client, count):
    return [json.loads(payload) for payload in client.payloads(count)]


def rows_in_file(path, count):
    """Waits until it has at least that many."""
    wait_for(lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} rows in {path}")
    return [json.loads(line) for line in path.read_text().splitlines()]


@contextlib.contextmanager
def webhook():
    """Gives a server with its `port`, and `posts`: the path, headers and body of each."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.server.posts.append((self.path, self.headers, body))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as hook:
        hook.posts, hook.port = [], hook.server_address[1]
        threading.Thread(target=hook.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hook
        finally:
            hook.shutdown()
