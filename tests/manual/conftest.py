"""The fixtures of tests/e2e."""
import runpy
import sys
from pathlib import Path

E2E = Path(__file__).parent.parent / "e2e"
sys.path.insert(0, str(E2E))
serve, connect, peers, mosquitto = map(runpy.run_path(str(E2E / "conftest.py")).get,
                                       ("serve", "connect", "peers", "mosquitto"))
