"""An operator that counts each key's rows, and misbehaves as a row's `do` tells it to.

With `once`, it does so only if the file of that name is absent, and makes it. It does not start while there
is a file called "down". Each row also adds a random number to its key's `luck`.
"""
import json
import os
import random
import signal
import sys
import time

ACTS = {
    "crash": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "raise": lambda: 1 / 0,
    "hang": lambda: time.sleep(600),
    "chatter": lambda: print("got a row", flush=True),
    "bare": lambda: print('{"n": 1}', flush=True),
    "twice": lambda: print("{}\n{}", flush=True),
    "endless": lambda: print("x" * 100_000, end="", flush=True) or time.sleep(600),
    "flood": lambda: print(json.dumps({"rows": [{}] * 101}), flush=True),
}
states = {}


def answer(request):
    kind, key = request["type"], json.dumps(request.get("key"))
    if kind == "start":
        if os.path.exists("down"):
            sys.exit("the database is down")
        return {"protocol": request["args"].get("protocol", 1)}
    if kind == "snapshot":
        return {"state": states.get(key)}
    if kind == "restore":
        states[key] = request["state"]
    if kind == "forget":
        del states[key]
    if kind == "finish" and key in states:
        return {"rows": [{"key": request["key"], "final": states[key]["count"]}]}
    if kind != "row":
        return {}
    row = request["row"]
    if row.get("do") == "refuse":
        return {"error": "not this one"}
    state = states.setdefault(key, {"count": 0, "luck": 0})
    state["count"] += 1
    state["luck"] += (draw := random.randrange(1000))
    if "do" in row and not os.path.exists(row.get("once", "")):
        if "once" in row:
            open(row["once"], "w").close()
        ACTS[row["do"]]()
    return {"rows": [{**row, **state, "draw": draw, "key": request["key"], "keys": len(states)}]}


for line in sys.stdin.buffer:
    print(json.dumps(answer(json.loads(line))), flush=True)
