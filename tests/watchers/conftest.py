import pytest

from tests.support.proxy import ApiProxy
from tests.watchers.rig import Collection, Rig


@pytest.fixture
def proxy(cluster):
    with ApiProxy(cluster) as proxy:
        yield proxy


@pytest.fixture
def rig(proxy, redis_url, namespace):
    with Rig(proxy.kubeconfig, redis_url, namespace) as rig:
        yield rig


@pytest.fixture
def maps(api, namespace):
    return Collection(api, namespace)
