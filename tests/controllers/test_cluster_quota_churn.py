from random import Random

from tests.controllers.cluster_quota import (
    NAME,
    QUOTA,
    Quotas,
    brute_force,
    grant_roles,
    labelled,
    members,
    random_annotations,
    random_labels,
    random_selector,
)
from tests.support.wait import wait_for

NAMESPACES = [f"churn-{number}" for number in range(25)]
QUOTAS = [f"churn-{number}" for number in range(12)]


def test_churn_with_several_workers_ends_equal_to_a_brute_force_match_also_across_a_wipe(sandbox, spawn):
    quotas, random = Quotas(sandbox, grant_roles(sandbox._servers)), Random(1)
    steady = sorted(quotas.namespace(f"steady-{number}", {"steady": "yes"}).name for number in range(10))
    quotas.quota("steady", labelled(steady="yes"))
    flags = ["-c", NAME, "--redis-url", sandbox.redis_url, "--set", f"{NAME}.lease=3s", "--kubeconfig"]
    for role in ("watcher", "scheduler"):
        spawn(role, *flags, quotas.roles.watcher)
    for _ in range(3):
        spawn("worker", *flags, quotas.roles.worker)
    wait_for(lambda: quotas.published("steady") == steady, timeout=90)
    steady_version = sandbox.get(*QUOTA, "steady").resource_version

    for wipe_at in (None, 40):
        for step in range(80):
            (_churn_namespace if random.random() < 0.6 else _churn_quota)(quotas, random)
            if step == wipe_at:
                sandbox._redis.flushall()
        _await_brute_force_match(quotas)

    # A sync that had seen only some of the namespaces would have written to it.
    assert sandbox.get(*QUOTA, "steady").resource_version == steady_version
    assert quotas.roles.refused() == []


def _churn_namespace(quotas, random):
    sandbox, name = quotas.sandbox, random.choice(NAMESPACES)
    labels, annotations = random_labels(random), random_annotations(random)
    if namespace := sandbox.get("v1", "Namespace", name):
        labels = dict.fromkeys(namespace.labels) | labels
        sandbox.patch(namespace, {"metadata": {"labels": labels, "annotations": {"owner": None} | annotations}})
    else:
        namespace = quotas.namespace(name, labels, annotations)
    if random.random() < 0.25:
        sandbox.delete(namespace)


def _churn_quota(quotas, random):
    sandbox, name, selector = quotas.sandbox, random.choice(QUOTAS), random_selector(random)
    if quota := sandbox.get(*QUOTA, name):
        selector["labels"]["matchLabels"] = dict.fromkeys("abcd") | selector["labels"]["matchLabels"]
        sandbox.patch(quota, {"spec": {"selector": selector}})
    else:
        quota = quotas.quota(name, **selector)
    if random.random() < 0.2:
        sandbox.delete(quota)


def _await_brute_force_match(quotas):
    sandbox = quotas.sandbox
    namespaces = sandbox.list("v1", "Namespace")
    expected = {
        (quota.name, namespace.name)
        for quota in sandbox.list(*QUOTA)
        for namespace in namespaces
        if brute_force(quota.spec["selector"], namespace)
    }
    assert any(quota in QUOTAS and namespace in NAMESPACES for quota, namespace in expected)

    def differences():
        names = {*NAMESPACES, *(namespace.name for namespace in namespaces)}
        views = {
            "by quota": {(quota, each) for quota in [*QUOTAS, "steady"] for each in quotas.links.targets(quota)},
            "by namespace": {(each, name) for name in names for each in quotas.links.sources(name)},
            "status": {(quota.name, each) for quota in sandbox.list(*QUOTA) for each in members(quota)},
        }
        return {view: pairs ^ expected for view, pairs in views.items() if pairs != expected}

    wait_for(lambda: not differences(), timeout=60, message=lambda: repr(differences()))
