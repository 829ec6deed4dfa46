import socket

import pytest

from tests.storage import samples


@pytest.fixture
def stores(dq_home):
    return samples.new_stores(dq_home)


@pytest.fixture
def closed_port():
    """Bound, so that nobody else takes it, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
