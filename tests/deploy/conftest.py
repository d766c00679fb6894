import pytest

from tests.deploy.kubelet import Kubelet


@pytest.fixture
def kubelet(cluster, api, namespace, tmp_path):
    with Kubelet(cluster, api, namespace, tmp_path) as kubelet:
        yield kubelet
        print(kubelet.logs())
