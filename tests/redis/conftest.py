import pytest

from tests.redis.certificates import issue
from tests.redis.rig import Roles


@pytest.fixture
def roles(spawn, cluster, api, namespace):
    return Roles(spawn, cluster, api, namespace)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("certificates"))
