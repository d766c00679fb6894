import pytest

from tests.inspect.conftest import kuberq as kuberq
from tests.redis.certificates import issue
from tests.redis.rig import Roles


@pytest.fixture
def roles(spawn, cluster, api, namespace):
    return Roles(spawn, cluster, api, namespace)


@pytest.fixture(scope="module", params=["redis-server", "valkey-server"])
def binary(request):
    return request.param


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("certificates"))
