SCRIPT = """
import sys
from kuberq._kube import connect

connect(sys.argv[1], None).request("GET", "/version")
assert not {"pydantic", "requests"} & sys.modules.keys()

import kubernetes, requests_oauthlib
assert isinstance(kubernetes.config.new_client_from_config(sys.argv[1]), kubernetes.client.ApiClient)
assert isinstance(kubernetes.config.kube_config.OAuth2Session("client"), requests_oauthlib.OAuth2Session)
"""


def test_the_official_packages_heavy_parts_are_left_out_until_used_and_then_work(spawn, cluster):
    assert spawn.python("-c", SCRIPT, cluster.kubeconfig).wait() == 0
