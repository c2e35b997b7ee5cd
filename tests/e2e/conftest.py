"""Fixtures for the end-to-end tests. The program under test is named by $WEIR."""
import pytest

from harness import Client, Server
from peers import Peers


@pytest.fixture
def serve(tmp_path):
    """serve(*args, config=TOML, name=FOLDER) starts a server, which must stop cleanly after the test."""
    servers = []

    def start(*args, name="server", **options):
        servers.append(Server(tmp_path / name, *args, **options))
        return servers[-1].start()

    yield start
    statuses = [(server.stop(), server.log()) for server in servers if server.expected_to_run]
    for status, log in statuses:
        assert status == 0, log


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def connect():
    """connect(port, client_id, ...) gives a connected Paho client."""
    clients = []

    def make(*args, **options):
        clients.append(Client(*args, **options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def peers(tmp_path):
    """Starts Mosquitto brokers, links that can be cut and other processes, and ends them with the test."""
    with Peers(tmp_path) as made:
        yield made


@pytest.fixture
def mosquitto(peers):
    return peers.mosquitto().start()
