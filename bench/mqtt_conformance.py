#!/usr/bin/env python3
"""Runs each test of Eclipse Paho's interoperability suites, unmodified, against a fresh Weir."""
import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import brokers

# What three of the tests ask a broker to be configured with.
ASKED_FOR = '[limits]\nkeep_alive = "60s"\nrefused_filters = ["test/nosubscribe"]\n'

# client_test.py hands its own --port flag on to unittest, which refuses it; so unittest gets only the test.
RUNNER = """
import functools, runpy, sys, unittest
suite, port, test = sys.argv[1:]
unittest.main = functools.partial(unittest.main, argv=[suite, "Test." + test])
sys.argv = [suite, "--hostname", "127.0.0.1", "--port", port]
runpy.run_path(suite, run_name="__main__")
"""


def passes(program: str, suite: Path, test: str, config: str) -> bool:
    """Some tests report a failure only by printing its traceback."""
    with brokers.running(brokers.weir(program, config)) as broker:
        try:
            done = subprocess.run([sys.executable, "-B", "-c", RUNNER, suite.name, str(broker.port), test],
                                  cwd=suite.parent, capture_output=True, text=True, timeout=120, check=False)
        except subprocess.TimeoutExpired:
            return False
    return done.returncode == 0 and "Ran 1 test" in done.stderr and "AssertionError" not in done.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paho", type=Path, help="a checkout of eclipse/paho.mqtt.testing")
    parser.add_argument("--weir", default="build/release/weir")
    parser.add_argument("--jobs", type=int, default=4)
    options = parser.parse_args()
    suites = [options.paho / "interoperability" / name for name in ("client_test.py", "client_test5.py")]
    tests = [(suite, test) for suite in suites for test in re.findall(r"def (test\w+)", suite.read_text())]

    def outcome(case: tuple[Path, str]) -> str:
        if passes(options.weir, *case, ""):
            return "passed on defaults"
        return "passed when configured" if passes(options.weir, *case, ASKED_FOR) else "FAILED"

    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(outcome, tests))
    for (suite, test), result in zip(tests, outcomes):
        print(f"{suite.name:16} {test:36} {result}")
    print(", ".join(f"{outcomes.count(result)} {result}" for result in sorted(set(outcomes))))
    return 1 if "FAILED" in outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
