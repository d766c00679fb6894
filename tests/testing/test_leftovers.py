from contextlib import closing, contextmanager

import pytest

from kuberq.testing import Sandbox
from tests.support.api import Api

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture
def admin(_kuberq_servers):
    with closing(Api(_kuberq_servers.cluster)) as api:
        yield api


@pytest.fixture
def a_test(_kuberq_servers):
    """What the fixture does around a test."""

    @contextmanager
    def around():
        sandbox = Sandbox(_kuberq_servers)
        try:
            yield sandbox
        finally:
            sandbox._close()

    return around


def manifest(kind, api_version="v1", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def crd(plural):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    names = {"plural": plural, "kind": plural.capitalize()}
    spec = {"group": "leftovers.example.com", "scope": "Namespaced", "names": names, "versions": [version]}
    return manifest("CustomResourceDefinition", "apiextensions.k8s.io/v1", name=f"{plural}.{spec['group']}") | {
        "spec": spec
    }


def test_all_that_anyone_made_during_a_test_is_gone_after_it(a_test, admin, notes):
    paths = ["/api/v1/namespaces", "/api/v1/configmaps?labelSelector=note", "/api/v1/secrets", "/api/v1/events"]
    paths += ["/api/v1/serviceaccounts", "/api/v1/pods", "/apis/rbac.authorization.k8s.io/v1/clusterroles"]

    def everything():
        return {item["metadata"]["uid"] for path in paths for item in admin.list(path)}

    @notes.sync
    def litter(note, ctx):
        ctx.apply(manifest("ClusterRole", "rbac.authorization.k8s.io/v1", name="litter"), owned=False)
        ctx.create(manifest("Secret", generateName="litter-", namespace="default", finalizers=["a.io/b"]), owned=False)
        ctx.apply(manifest("Namespace", name="litter", finalizers=["a.io/b"]), owned=False)
        ctx.event("Littered", "everywhere")

    notes.finalizer("example.com/never")(lambda note, ctx: 1 / 0)
    before = everything()
    with a_test() as sandbox:
        sandbox.create(manifest("ConfigMap", name="a", labels={"note": "yes"}))
        sandbox.create(
            manifest("Pod", name="a") | {"spec": {"nodeName": "n", "containers": [{"name": "a", "image": "a"}]}}
        )
        admin.create("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "litter"}})
        admin.create("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": "none"}})
        sandbox.run(notes)
        sandbox.settle()
        assert len(everything() - before) == 8
    assert everything() == before


def test_what_was_there_before_stays_even_if_the_test_applied_to_it(a_test, admin):
    path = "/api/v1/namespaces/default/configmaps"
    admin.create(path, {"metadata": {"name": "earlier"}})
    with a_test() as sandbox:
        sandbox.apply(manifest("ConfigMap", name="earlier", namespace="default") | {"data": {"a": "b"}})
    assert admin.delete(f"{path}/earlier")["status"] == "Success"


def test_installed_crds_stay_and_created_ones_go(a_test, admin):
    with a_test() as sandbox:
        sandbox.install_crds(crd("stayers"))
        sandbox.create(crd("leavers"))
    names = {item["spec"]["names"]["plural"] for item in admin.list(CRDS)}
    assert names & {"stayers", "leavers"} == {"stayers"}


def test_a_deleted_namespace_can_be_made_again_and_is_empty(sandbox):
    namespace = sandbox.create(manifest("Namespace", name="again"))
    sandbox.create(manifest("Secret", name="a", namespace="again", finalizers=["a.io/b"]))
    sandbox.create(manifest("Secret", name="a"))
    sandbox.delete(namespace)
    sandbox.create(manifest("Namespace", name="again"))
    assert sandbox.list("v1", "Secret", namespace="again") == []
    assert sandbox.get("v1", "Secret", "a")


def test_install_crds_refuses_what_holds_no_crd(sandbox, tmp_path):
    with pytest.raises(ValueError, match=r"no \.yaml files"):
        sandbox.install_crds(tmp_path)
    with pytest.raises(ValueError, match=r"use apply\(\)"):
        sandbox.install_crds(manifest("Secret", name="a"))
