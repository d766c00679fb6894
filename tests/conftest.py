"""Real servers for every test, and no way to reach anyone's own."""

import os
import secrets

import pytest
import redis

from kuberq._sandbox import Cluster, RedisServer, find_binary
from kuberq._sandbox.binaries import PACKAGES
from tests.support.api import Api
from tests.support.processes import Spawner

SPAWNER = pytest.StashKey[Spawner]()


def _is_proxy_variable(name):
    return name.lower() in ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@pytest.fixture(scope="session", autouse=True)
def _no_ambient_settings(tmp_path_factory):
    """For the whole session, so that fixtures of every scope are covered."""
    if any(map(_is_proxy_variable, os.environ)):
        for program in PACKAGES:  # Fetching may need the proxy that is about to go.
            find_binary(program)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("KUBERQ_", "KUBERNETES_SERVICE_")) or _is_proxy_variable(name):
                patch.delenv(name)
        # Were it merely unset, clients would fall back on ~/.kube/config.
        patch.setenv("KUBECONFIG", str(tmp_path_factory.getbasetemp() / "no-such-kubeconfig"))
        yield


@pytest.fixture(scope="session")
def cluster():
    """Shared by all tests. One that restarts, compacts or restores a cluster starts its own."""
    with Cluster(audit=True) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    """The session's Redis, emptied."""
    with redis.Redis.from_url(redis_server.start().url) as client:
        client.flushall()
    return redis_server.url


@pytest.fixture
def api(cluster):
    api = Api(cluster)
    yield api
    api.close()


@pytest.fixture
def namespace(api):
    """The name of a new namespace. It stays, since nothing here would finish deleting it."""
    name = f"test-{secrets.token_hex(4)}"
    api.create("/api/v1/namespaces", {"metadata": {"name": name}})
    return name


@pytest.fixture
def spawn(request, tmp_path_factory):
    spawner = Spawner(tmp_path_factory.mktemp("spawn"))
    request.node.stash[SPAWNER] = spawner
    yield spawner
    spawner.stop_all()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show what a failed test's processes wrote."""
    report = yield
    if report.failed and SPAWNER in item.stash:
        report.sections.extend(item.stash[SPAWNER].outputs())
    return report
