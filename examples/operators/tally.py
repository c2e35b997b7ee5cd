#!/usr/bin/env python3
"""An operator with state: the running count and total of one field, for each key.

    SELECT device, count, total FROM tally(readings, field => 'temp')
"""
import json
import sys
from typing import Any

Json = dict[str, Any]


class Tally:
    def __init__(self) -> None:
        self.field = "value"
        self.states: dict[str, Json] = {}

    def answer(self, request: Json) -> Json:
        kind = request["type"]
        if kind == "start":
            self.field = request["args"].get("field", self.field)
            return {"protocol": 1}
        key = json.dumps(request.get("key"))  # A key of several columns is a list, which cannot index a dict.
        if kind == "row":
            value = request["row"].get(self.field)
            if not isinstance(value, (int, float)):
                return {"error": f"{self.field} is not a number"}
            return self.add(key, {"count": 1, "total": value})
        if kind == "merge":
            return self.add(key, request["state"])
        if kind == "snapshot":
            return {"state": self.states.get(key)}
        if kind == "restore":
            self.states[key] = request["state"]
        if kind == "forget":
            self.states.pop(key, None)
        return {}

    def add(self, key: str, more: Json) -> Json:
        state = self.states.setdefault(key, {"count": 0, "total": 0})
        state["count"] += more["count"]
        state["total"] += more["total"]
        return {"rows": [{"device": json.loads(key), **state}]}


if __name__ == "__main__":
    tally = Tally()
    for line in sys.stdin.buffer:
        print(json.dumps(tally.answer(json.loads(line))), flush=True)
