from contextlib import ExitStack, closing

import pytest

from kuberq._kube import connect
from tests.kube.front import Front
from tests.kube.helpers import write_kubeconfig


@pytest.fixture
def client_with(cluster, tmp_path):
    """`client_with(user={...}, server=...)`, as for `write_kubeconfig`."""
    with ExitStack() as clients:

        def make(cluster=cluster, **changes):
            kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster, **changes)
            return clients.enter_context(closing(connect(kubeconfig, None)))

        yield make


@pytest.fixture
def client(client_with):
    return client_with()


@pytest.fixture
def front(cluster):
    front = Front(cluster)
    yield front
    front.stop()


@pytest.fixture
def fronted(client_with, front):
    """A client whose requests go to `front`."""
    return client_with(server=front.url)
