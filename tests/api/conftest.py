import pytest

from tests.api.helpers import GADGET, WIDGET, ZONE, Probe, crd
from tests.support.api_proxy import ApiProxy


@pytest.fixture
def sandbox(sandbox):
    if sandbox.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "zones.api.kuberq.test") is None:
        sandbox.install_crds(crd(*WIDGET), crd(*GADGET, status=False), crd(*ZONE, scope="Cluster"))
    return sandbox


@pytest.fixture
def proxy(sandbox):
    """Between the API server and the controllers that `run` starts. The test's own requests go round it."""
    with ApiProxy(sandbox._servers.cluster) as proxy:
        yield proxy
        sandbox.stop()


@pytest.fixture
def run(sandbox, request):
    """Starts controllers in the test's namespace, and lets them settle."""

    def run(*controllers, allow_failures=False, **arguments):
        if "proxy" in request.fixturenames:
            arguments["kubeconfig"] = request.getfixturevalue("proxy").kubeconfig
        sandbox.run(*controllers, **{"namespaces": [sandbox.namespace]} | arguments)
        sandbox.settle(allow_failures=allow_failures)

    return run


@pytest.fixture
def probe_of(sandbox, run):
    def probe_of(kind, declare=lambda controller: None, **arguments):
        probe = Probe(sandbox, kind, **arguments)
        declare(probe.controller)
        run(probe.controller)
        return probe

    return probe_of


@pytest.fixture
def probe(probe_of):
    return probe_of(WIDGET)
