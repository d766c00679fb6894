import secrets
from contextlib import suppress

import pytest

from kuberq import errors
from kuberq._kube import Resource
from tests.kube.helpers import named
from tests.support.wait import wait_for

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def test_built_in_kinds_are_found_with_one_request_per_group_version(fronted, front):
    assert fronted.resource("v1", "Pod") == Resource("v1", "Pod", "", "pods", True, True)
    assert not fronted.resource("v1", "Secret").has_status
    assert fronted.resource("v1", "Node").path("ignored", "a", "status") == "/api/v1/nodes/a/status"
    assert fronted.resource("apps/v1", "Deployment").path() == "/apis/apps/v1/deployments"
    fronted.forget("v1")
    fronted.resource("v1", "Pod")
    assert front.requests == ["GET /api/v1", "GET /apis/apps/v1", "GET /api/v1"]


@pytest.mark.parametrize(
    ("api_version", "kind", "hint"),
    [("v1", "Configmap", "did you mean 'ConfigMap'"), ("apps/v1/../x", "A", "is not an apiVersion")],
)
def test_an_unknown_kind_says_what_to_do_and_is_no_missing_object(client, api_version, kind, hint):
    with pytest.raises(errors.UnknownKind, match=hint) as caught:
        client.resource(api_version, kind)
    assert not isinstance(caught.value, errors.NotFound)


def test_a_crd_is_found_once_it_is_installed(client, api):
    group = f"g{secrets.token_hex(4)}.example.com"
    with pytest.raises(errors.UnknownKind, match="is its CRD installed"):
        client.resource(f"{group}/v1", "Mouse")
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {"group": group, "scope": "Cluster", "names": {"kind": "Mouse", "plural": "mice"}}
    api.create(CRDS, named(f"mice.{group}", spec={**spec, "versions": [version]}))

    def discovered():
        with suppress(errors.UnknownKind):
            return client.resource(f"{group}/v1", "Mouse")

    assert wait_for(discovered) == Resource(f"{group}/v1", "Mouse", group, "mice", False, False)
    api.delete(f"{CRDS}/mice.{group}")


@pytest.mark.parametrize("name", ["system:a:b", "with space", "a?b=c#d", "ünï+code", "..."])
def test_any_legal_name_can_be_read_back(client, namespace, name):
    roles = client.resource("rbac.authorization.k8s.io/v1", "Role")
    client.request("POST", roles.path(namespace), body=named(name))
    assert client.request("GET", roles.path(namespace, name))["metadata"]["name"] == name


@pytest.mark.parametrize(
    ("namespace", "name"),
    [("n", ""), ("n", "."), ("n", ".."), ("n", "a/b"), ("n", "%2F"), ("..", "a"), (None, "a")],
)
def test_a_name_that_would_address_something_else_is_refused(namespace, name):
    with pytest.raises(ValueError):
        Resource("v1", "Pod", "", "pods", True, True).path(namespace, name)
