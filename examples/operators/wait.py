#!/usr/bin/env python3
"""Passes each row on after a wait, as an operator that asks a slow service would. It uses almost no CPU.

    SELECT * FROM wait(readings, ms => 5)
"""
import json
import sys
import time

seconds = 0.0
for line in sys.stdin.buffer:
    request = json.loads(line)
    answer: dict[str, object] = {}
    if request["type"] == "start":
        seconds = request["args"].get("ms", 1) / 1000
        answer = {"protocol": 1}
    elif request["type"] == "row":
        time.sleep(seconds)
        answer = {"rows": [request["row"]]}
    print(json.dumps(answer), flush=True)
