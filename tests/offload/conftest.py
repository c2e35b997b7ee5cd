"""The end-to-end fixtures, and network namespaces."""
import importlib.util
import os
import sys
from pathlib import Path

import pytest

E2E = Path(__file__).parent.parent / "e2e"
sys.path.append(str(E2E))
spec = importlib.util.spec_from_file_location("e2e_fixtures", E2E / "conftest.py")
e2e = importlib.util.module_from_spec(spec)
spec.loader.exec_module(e2e)
serve, connect = e2e.serve, e2e.connect


@pytest.fixture
def network():
    """Moves the test into a namespace of its own, with a device and two hosts at the ends of veth pairs."""
    if os.geteuid() != 0:
        pytest.skip("network namespaces and eBPF take root")
    from network import Network
    with Network() as made:
        yield made
