"""Starts Node-RED with one flow: MQTT in, a function that keeps tumbling windows, MQTT out."""
import contextlib
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

# Written for speed: one function node, a Map in its closure's reach, and no context store on the hot path.
SETUP = "globalThis.open = {start: 0, devices: new Map()};"
WINDOW = """
const open = globalThis.open, {ts, temp} = msg.payload, start = ts - ts % 10;
let rows = null;
if (start > open.start) {
    rows = [...open.devices].map(([device, {n, sum, peak}]) => (
        {topic: "stats/" + device, payload: {device, start: open.start, n, mean: sum / n, peak}}));
    open.start = start;
    open.devices.clear();
}
const device = msg.topic.slice("plant/".length), sums = open.devices.get(device);
if (sums) {
    sums.n += 1;
    sums.sum += temp;
    sums.peak = Math.max(sums.peak, temp);
} else {
    open.devices.set(device, {n: 1, sum: temp, peak: temp});
}
return rows && [rows];
"""
SETTINGS = """module.exports = {httpAdminRoot: false, httpNodeRoot: false, uiHost: "127.0.0.1",
    credentialSecret: false, telemetry: {enabled: false}};"""


@contextlib.contextmanager
def running(program: str, port: int, qos: int) -> Iterator[int]:
    """Gives its process id, once it has connected to the broker at `port`."""
    in_tab = {"z": "tab", "broker": "broker", "qos": str(qos)}
    flow = [
        {"id": "tab", "type": "tab"},
        {"id": "broker", "type": "mqtt-broker", "broker": "127.0.0.1", "port": str(port), "keepalive": "60",
         "protocolVersion": "4", "cleansession": True},
        {"id": "in", "type": "mqtt in", "topic": "plant/+", "datatype": "json", "wires": [["f"]], **in_tab},
        {"id": "f", "type": "function", "z": "tab", "initialize": SETUP, "func": WINDOW, "outputs": 1,
         "wires": [["out"]]},
        {"id": "out", "type": "mqtt out", "topic": "", "wires": [], **in_tab}]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "flows.json").write_text(json.dumps(flow))
        Path(folder, "settings.js").write_text(SETTINGS)
        command = [program, "--userDir", folder, "--settings", f"{folder}/settings.js", "flows.json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            try:
                if not any("Connected to broker" in line for line in process.stdout):
                    raise SystemExit("Node-RED did not start")
                yield process.pid
            finally:
                process.kill()
