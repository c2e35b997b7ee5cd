"""Fixtures for the console's tests: those of tests/e2e, and one Chromium for them all."""
import runpy
import sys
from pathlib import Path

import pytest

E2E = Path(__file__).parent.parent / "e2e"
sys.path.insert(0, str(E2E))
serve, server, connect, peers = map(runpy.run_path(str(E2E / "conftest.py")).get,
                                    ("serve", "server", "connect", "peers"))


@pytest.fixture(scope="session")
def chromium():
    from page import start_chromium
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def page(chromium):
    """A script error, or anything that the content security policy had to stop, fails the test."""
    from page import Page
    made = Page(chromium)
    yield made
    assert made.leave() == []
