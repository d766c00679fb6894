SCRIPT = """
import sys
from kuberq._kube import connect

connect(sys.argv[1], None).request("GET", "/version")
assert "pydantic" not in sys.modules

import kubernetes
assert isinstance(kubernetes.config.new_client_from_config(sys.argv[1]), kubernetes.client.ApiClient)
"""


def test_the_official_api_client_is_left_out_until_used_and_then_works(spawn, cluster):
    assert spawn.python("-c", SCRIPT, cluster.kubeconfig).wait() == 0
