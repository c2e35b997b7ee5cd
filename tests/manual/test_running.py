"""The tutorial and the API's description, against real servers."""
import json
import os
import re
import subprocess
import urllib.parse
from pathlib import Path

import jsonschema
import yaml

from harness import PATIENCE, WEIR, free_port, wait_for
from pages import ROOT, blocks
from rules import request, send, sql

API = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())


def test_the_tutorial_ends_with_the_alarm_that_it_shows(tmp_path, peers, mosquitto):
    page = ROOT / "docs/tutorial.md"
    ports = {"1883": str(mosquitto.port), "1884": str(free_port())}

    def on_free_ports(text):
        return re.sub("188[34]", lambda port: ports[port[0]], text)
    shell = {"cwd": tmp_path, "text": True,
             "env": {**os.environ, "PATH": f"{Path(WEIR).parent}:{os.environ['PATH']}"}}
    (tmp_path / "weir.toml").write_text(on_free_ports(blocks(page, "toml")[0]))
    start, *steps = map(on_free_ports, blocks(page, "sh"))
    server = peers.process("sh", "-c", f"exec {start.strip()} --http 127.0.0.1:0 2>log", **shell)
    mosquitto.wait_for_subscriptions()
    printed = "".join(subprocess.run(["sh", "-ec", step], stdout=subprocess.PIPE, timeout=PATIENCE,
                                     check=True, **shell).stdout for step in steps)

    def without_times(text):
        return re.sub(r"\d{4}-[\d:.T-]+Z", "", text)
    assert without_times(blocks(page, "text")[0]) in without_times(printed)
    server.terminate()
    assert server.wait(PATIENCE) == 0


def resolved(part):
    if "$ref" not in part:
        return part
    _, _, kind, name = part["$ref"].split("/")
    return API["components"][kind][name]


def operations():
    for path, item in API["paths"].items():
        for method, operation in item.items():
            if method != "parameters":
                yield method.upper(), path, {"parameters": item.get("parameters", []), **operation}


def example_request(path, operation):
    examples = {where: {each["name"]: each["example"] for each in operation["parameters"]
                        if each["in"] == where and "example" in each} for where in ("path", "query")}
    body = resolved(operation["requestBody"])["content"]["text/plain"] if "requestBody" in operation else {}
    query = urllib.parse.urlencode(examples["query"])
    return f"{path.format(**examples['path'])}?{query}", body.get("example")


def test_every_route_answers_as_described(serve, connect):
    server = serve(config=f'[[bridge]]\nname = "b"\nurl = "mqtt://127.0.0.1:{free_port()}"\nout = ["#"]')
    sql(server, """CREATE RULE too_hot AS SELECT device, alarm, tmep FROM topic('plant/{device}')
                   ALARM BY device WHEN temp > 90 INTO topic('alarms')""")
    client = connect(server.port, "plc-7", persistent=True)
    client.publish("plant/oven", '{"cut": ')
    send(client, "plant/oven", {"temp": 95}, retain=True)
    wait_for(lambda: json.loads(server.http("/api/v1/alarms"))["raised"])

    for method, path, operation in operations():
        target, body = example_request(path, operation)
        with request(server, method, target, body, token="wrong") as reply:
            assert (reply.status == 401) == ("security" not in operation), path
        with request(server, method, target, body) as reply:
            # Only these need what this server lacks.
            assert reply.status == 200 or re.search("/cluster/|/interfaces/", path), path
            content = resolved(operation["responses"][str(reply.status)])["content"]
            described = content[reply.headers.get_content_type()]
            if reply.headers.get_content_type() == "application/json":
                schema = {**described["schema"], "components": API["components"]}
                jsonschema.validate(json.load(reply), schema)


def test_every_route_is_described():
    source = "".join(path.read_text() for path in (ROOT / "src/server").rglob("*.cpp"))
    routes = re.findall(r'"(?:([A-Z]+) )?(/api/v1/[\w/]+)"', source)
    described = {(method, re.sub(r"\{\w+\}$", "", path)) for method, path, _ in operations()}
    described |= {("", path) for _, path in described}
    assert len(routes) > 10 and set(routes) - described == set()
