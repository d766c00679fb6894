"""The plugin as a user gets it: by installing kuberq, with no conftest, in a folder outside the checkout."""

import socket

import pytest

from kuberq._sandbox import find_binary
from tests.support.wait import wait_for

USER_TEST = """
import os
from kuberq import Controller

def test_it(sandbox):
    assert os.environ["KUBECONFIG"] == str(sandbox.kubeconfig)
    assert not {"KUBERNETES_SERVICE_HOST", "KUBERQ_KUBECONFIG", "KUBERQ_REDIS_URL"} & set(os.environ)
    seen, notes = [], Controller("notes", "v1", "ConfigMap", namespace=sandbox.namespace)
    notes.sync(lambda note, ctx: seen.append(note.name))
    sandbox.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
    sandbox.run(notes)
    sandbox.settle()
    assert seen == ["a"]
"""

UNRELATED_TEST = """
import sys

def test_it():
    assert "kuberq.testing._plugin" in sys.modules
    assert not {"kubernetes", "rq", "kuberq._sandbox"} & set(sys.modules)
"""


@pytest.fixture
def run_pytest(spawn, tmp_path):
    def run(source, **env):
        (tmp_path / "test_user.py").write_text(source)
        child = spawn.python("-m", "pytest", "-q", cwd=tmp_path, env=env)
        wait_for(lambda: not child.running, timeout=150)
        assert "1 passed" in child.output()
        assert child.returncode == 0

    return run


def test_the_fixture_ignores_the_users_own_cluster_redis_and_proxy(run_pytest, tmp_path):
    for program in ("etcd", "kube-apiserver", "redis-server"):
        find_binary(program)  # a first fetch would go through the proxy
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        address = f"127.0.0.1:{decoy.getsockname()[1]}"
        own = tmp_path / "own-kubeconfig"
        own.write_text(
            f"{{current-context: own, clusters: [{{name: own, cluster: {{server: 'http://{address}'}}}}], "
            "contexts: [{name: own, context: {cluster: own}}]}"
        )
        run_pytest(
            USER_TEST,
            KUBECONFIG=own,
            KUBERQ_KUBECONFIG=own,
            KUBERQ_REDIS_URL=f"redis://{address}",
            KUBERNETES_SERVICE_HOST="127.0.0.1",
            KUBERNETES_SERVICE_PORT=decoy.getsockname()[1],
            HTTPS_PROXY=f"http://{address}",
        )
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()


def test_a_run_that_does_not_use_it_loads_no_client(run_pytest):
    run_pytest(UNRELATED_TEST)
