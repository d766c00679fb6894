"""Which pods Prometheus is told to scrape. The Prometheus Operator itself does not run here."""

import shutil

import pytest
import yaml

from tests.api.helpers import crd
from tests.deploy.chart import CHART, helm, install, render
from tests.support.wait import wait_for

TWO_POOLS = {"controllers": ["token-cleaner", "stale-disruption"], "pools": {"a": {"controllers": ["token-cleaner"]}}}
SCRAPED = {"kuberq-watcher", "kuberq-scheduler", "kuberq-worker-default", "kuberq-worker-a"}
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture
def monitors(api, namespace):
    """The namespace's PodMonitors, under a stand-in for the operator's CRD."""
    if not api.find(f"{CRDS}/podmonitors.monitoring.coreos.com"):
        api.create(CRDS, crd("monitoring.coreos.com/v1", "PodMonitor", status=False))
    wait_for(lambda: api.find("/apis/monitoring.coreos.com/v1"))
    return f"/apis/monitoring.coreos.com/v1/namespaces/{namespace}/podmonitors"


@pytest.fixture
def pods(api, namespace):
    path = f"/api/v1/namespaces/{namespace}/pods"
    yield path
    api.delete(path)


def templates(api, namespace):
    deployments = api.list(f"/apis/apps/v1/namespaces/{namespace}/deployments")
    return {each["metadata"]["name"]: each["spec"]["template"] for each in deployments}


def as_query(selector):
    terms = [f"{key}={value}" for key, value in selector["matchLabels"].items()]
    for term in selector["matchExpressions"]:
        terms.append(f"{term['key']} {term['operator'].lower()} ({','.join(term['values'])})")
    return ",".join(terms)


def test_the_pod_monitor_selects_the_roles_of_its_release_ready_or_not(
    cluster, api, namespace, monitors, pods, kubelet
):
    wanted = {"enabled": True, "labels": {"release": "stack"}, "interval": "1m30s"}
    install(cluster, namespace, **TWO_POOLS, metrics={"podMonitor": wanted})
    for name, template in templates(api, namespace).items():
        ours = template["metadata"]["labels"]
        for prefix, labels in [("", ours), ("other-", ours | {"app.kubernetes.io/instance": "other"})]:
            api.create(pods, template | {"metadata": {"name": prefix + name, "labels": labels}})

    [monitor] = api.list(monitors, labelSelector="release=stack,app.kubernetes.io/instance=kuberq")
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    assert endpoint["interval"] == "1m30s"
    selected = api.list(pods, labelSelector=as_query(monitor["spec"]["selector"]))
    assert {pod["metadata"]["name"] for pod in selected} == SCRAPED
    for pod in selected:
        [container] = pod["spec"]["containers"]
        [port] = [port["containerPort"] for port in container["ports"] if port["name"] == endpoint["port"]]
        assert f"--health-port={port}" in container["args"]

    kubelet.start("scheduler")  # with no Redis to be ready for
    wait_for(lambda: kubelet.status("scheduler", endpoint["path"]) == 200, 60, kubelet.logs)
    assert not kubelet.passes("scheduler", "readinessProbe")


def test_only_the_roles_get_the_scrape_annotations(cluster, api, namespace):
    shared = {"team": "a", "prometheus.io/scrape": "false"}
    scrape = {"prometheus.io/scrape": "true", "prometheus.io/port": "8080", "prometheus.io/path": "/metrics"}
    install(cluster, namespace, **TWO_POOLS, metrics={"annotations": True}, pods={"annotations": shared})
    found = {name: template["metadata"]["annotations"] for name, template in templates(api, namespace).items()}
    assert found == dict.fromkeys(SCRAPED, shared | scrape) | {"kuberq-redis": shared, "kuberq-dashboard": shared}


def test_nothing_is_scraped_by_default():
    text = str(render(**TWO_POOLS))
    assert "PodMonitor" not in text
    assert "prometheus.io" not in text


def test_an_upgrade_can_reuse_values_that_have_no_metrics(cluster, api, namespace, monitors, tmp_path):
    older = shutil.copytree(CHART, tmp_path / "kuberq")
    defaults = yaml.safe_load((older / "values.yaml").read_text())
    del defaults["metrics"]
    (older / "values.yaml").write_text(yaml.safe_dump(defaults))
    where = ("--kubeconfig", cluster.kubeconfig, "--namespace", namespace)
    helm("install", "kuberq", older, *where, values=TWO_POOLS)

    helm("upgrade", "kuberq", CHART, *where, "--reuse-values", values={})
    assert api.list(monitors) == []
    helm("upgrade", "kuberq", CHART, *where, "--reuse-values", values={"metrics": {"podMonitor": {"enabled": True}}})
    [monitor] = api.list(monitors)
    assert monitor["spec"]["podMetricsEndpoints"] == [{"port": "http", "path": "/metrics"}]
