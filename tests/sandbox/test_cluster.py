import json

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from kuberq._sandbox import Cluster
from tests.support.api import Api, ApiError
from tests.support.wait import wait_for

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
ECDSA_KEY = ec.generate_private_key(ec.SECP256R1())


@pytest.fixture(scope="module")
def own_cluster(tmp_path_factory):
    key_file = tmp_path_factory.mktemp("keys") / "ecdsa.pub"
    key_file.write_bytes(ECDSA_KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    with Cluster(extra_args=["--watch-cache=false"], extra_public_keys=[key_file]) as cluster:
        yield cluster


def api_as(cluster, user):
    return Api(cluster, json.loads(cluster.kubeconfig_as(user).read_text())["users"][0]["user"]["token"])


def test_only_its_owner_can_read_the_kubeconfig(cluster):
    assert cluster.kubeconfig.stat().st_mode & 0o777 == 0o600


def test_the_audit_log_has_one_event_a_request_under_the_users_name(cluster, namespace):
    path = f"/api/v1/namespaces/{namespace}/secrets"
    api_as(cluster, "alice").create(path, {"metadata": {"name": "only"}})
    api_as(cluster, "bob").get(path, watch="true", timeoutSeconds=1)
    with pytest.raises(ApiError, match="403"):
        api_as(cluster, "nobody").list(path)

    def requests():
        events = (event for event in cluster.audit_events() if event["requestURI"].startswith(path))
        return [(event["user"]["username"], event["verb"]) for event in events]

    wait_for(lambda: ("nobody", "list") in requests())
    assert requests() == [("alice", "create"), ("bob", "watch"), ("nobody", "list")]


def test_the_controller_manager_runs_the_named_controller(own_cluster):
    api = Api(own_cluster)
    with own_cluster.controller_manager("serviceaccount-controller") as manager:
        wait_for(lambda: api.find("/api/v1/namespaces/default/serviceaccounts/default"))
    assert not manager.running


def test_tokens_signed_by_an_extra_key_are_accepted(own_cluster):
    api = Api(own_cluster)
    account = api.create("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "robot"}})
    issued = api.create("/api/v1/namespaces/default/serviceaccounts/robot/token", {"spec": {}})
    claims = jwt.decode(issued["status"]["token"], options={"verify_signature": False})
    review = Api(own_cluster, jwt.encode(claims, ECDSA_KEY, "ES256")).create(
        "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}
    )
    assert review["status"]["userInfo"]["uid"] == account["metadata"]["uid"]


def test_compaction_expires_a_continue_token(own_cluster):
    api = Api(own_cluster)
    token = api.get("/api/v1/namespaces", limit=1)["metadata"]["continue"]
    own_cluster.compact_etcd()
    with pytest.raises(ApiError, match="410"):
        api.get("/api/v1/namespaces", limit=1, **{"continue": token})


def test_a_restore_goes_back_to_the_snapshot_at_the_same_address(own_cluster):
    before = Api(own_cluster)
    before.create(CONFIG_MAPS, {"metadata": {"name": "earlier"}})
    snapshot = own_cluster.snapshot_etcd()
    before.create(CONFIG_MAPS, {"metadata": {"name": "later"}})
    own_cluster.restore_etcd(snapshot)
    assert [item["metadata"]["name"] for item in before.list(CONFIG_MAPS)] == ["earlier"]
