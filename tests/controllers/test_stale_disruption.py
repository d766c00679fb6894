from datetime import UTC, datetime, timedelta

import pytest

from tests.support.rbac import grant
from tests.support.wait import wait_for

LONG_AGO = "2020-01-02T03:04:05Z"
READY = {"type": "Ready", "status": "True", "lastProbeTime": None, "lastTransitionTime": LONG_AGO}
CUSTOM = READY | {"type": "example.com/Gate", "reason": "Open", "message": "kept", "lastProbeTime": LONG_AGO}


def mark(at=LONG_AGO, **fields):
    return {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": "making room",
        "lastProbeTime": LONG_AGO,
        "lastTransitionTime": f"{at:%Y-%m-%dT%H:%M:%SZ}" if isinstance(at, datetime) else at,
    } | fields


NOT_CANDIDATES = {
    "unmarked": {"conditions": [READY]},
    "no-conditions": {"conditions": []},
    "false": {"conditions": [mark(status="False")]},
    "unknown": {"conditions": [mark(status="Unknown")]},
    "first-is-false": {"conditions": [mark(status="False"), mark()]},
    "by-kubelet": {"conditions": [mark(reason="TerminationByKubelet")]},
    "succeeded": {"conditions": [mark()], "phase": "Succeeded"},
    "failed": {"conditions": [mark()], "phase": "Failed"},
    "deleting": {"conditions": [mark()], "deleting": True},
}
STALE = {
    "among-others": {"conditions": [READY, mark(), CUSTOM]},
    "pending": {"conditions": [mark()], "phase": "Pending"},
    "phase-unknown": {"conditions": [mark()], "phase": "Unknown"},
    "no-reason": {"conditions": [mark(reason="")]},
    "no-time": {"conditions": [mark(None)]},
    "year-zero": {"conditions": [mark("0000-01-02T03:04:05Z")]},
    "marked-twice": {"conditions": [mark(), mark(reason="EvictionByEvictionAPI")]},
    "edited": {"conditions": [mark(observedGeneration=1)], "edited": True},
}


def create_pod(sandbox, name, conditions, phase="Running", namespace=None, edited=False, deleting=False):
    metadata = {"name": name, "namespace": namespace, "finalizers": ["example.com/hold"] if deleting else []}
    spec = {"containers": [{"name": "app", "image": "app"}]}
    pod = sandbox.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    if edited:
        sandbox.patch(pod, {"spec": {"activeDeadlineSeconds": 1000}})
    if deleting:
        sandbox.delete(pod)
    return sandbox.patch(pod, {"status": {"phase": phase, "conditions": conditions}}, subresource="status")


def conditions_of(sandbox, pod):
    return sandbox.get("v1", "Pod", pod.name, namespace=pod.namespace).status["conditions"]


def is_marked(sandbox, pod):
    return next(each for each in conditions_of(sandbox, pod) if each["type"] == "DisruptionTarget")["status"] == "True"


def run(sandbox, **arguments):
    sandbox.run("stale-disruption", namespaces=[sandbox.namespace], **arguments)
    sandbox.settle()


def test_a_mark_left_by_a_controller_that_crashed_is_cleared_after_two_minutes(sandbox):
    run(sandbox)
    marked_at = sandbox.now().replace(microsecond=0)
    pod = create_pod(sandbox, "a", [READY, mark(marked_at), CUSTOM])
    sandbox.advance("90s")
    assert is_marked(sandbox, pod)
    sandbox.advance("30s")

    before, cleared, after = conditions_of(sandbox, pod)
    assert (before, after) == (READY, CUSTOM)
    assert datetime.fromisoformat(cleared.pop("lastTransitionTime")) >= marked_at + timedelta(minutes=2)
    assert cleared == {"type": "DisruptionTarget", "status": "False", "lastProbeTime": None, "observedGeneration": 1}
    assert sandbox.state(pod.key).state == "idle"


def test_pods_end_as_under_kube_controller_manager(sandbox):
    began = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    cases = NOT_CANDIDATES | STALE | {"future": {"conditions": [mark("2130-01-02T03:04:05Z")]}}

    def statuses(namespace):
        pods = [pod for pod in sandbox.list("v1", "Pod", namespace=namespace) if pod.name in cases]
        for condition in (each for pod in pods for each in pod.status.get("conditions", ())):
            if began <= (condition["lastTransitionTime"] or "") < "2130":
                condition["lastTransitionTime"] = "now"
        return {pod.name: pod.status for pod in pods}

    for name, case in cases.items():
        create_pod(sandbox, name, **case)
    untouched = statuses(sandbox.namespace)
    run(sandbox)
    sandbox.stop()
    ours = statuses(sandbox.namespace)

    other = sandbox.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{sandbox.namespace}-b"}})
    for name, case in cases.items():
        create_pod(sandbox, name, namespace=other.name, **case)
    with sandbox._servers.cluster.controller_manager("disruption-controller"):
        # It has one worker, so once a pod made after its list is cleared, it has seen every case.
        for name in ("listed", "last"):
            pod = create_pod(sandbox, name, [mark()], namespace=other.name)
            wait_for(lambda pod=pod: not is_marked(sandbox, pod), timeout=90)

    assert ours == statuses(other.name)
    assert {name for name in cases if ours[name] != untouched[name]} == set(STALE)
    assert ours["edited"]["conditions"][0]["observedGeneration"] == 2


def test_other_pods_cost_no_sync_and_no_request_and_a_stale_one_costs_one_write(sandbox, proxy):
    pods = [create_pod(sandbox, name, **case) for name, case in NOT_CANDIDATES.items()]
    run(sandbox, kubeconfig=proxy.kubeconfig)
    for pod in pods:
        sandbox.patch(pod, {"metadata": {"labels": {"edited": "yes"}}})
    sandbox.delete(pods[0])
    sandbox.advance("1h")
    assert (sandbox.runs(), proxy.seen("/pods/")) == (0, [])

    create_pod(sandbox, "stale", [mark(sandbox.now())])
    sandbox.advance("1h")
    assert [(each.method, each.path.partition("/pods/")[2]) for each in proxy.seen("/pods/")] == [
        ("PATCH", "stale/status")
    ]


def test_the_timeout_is_an_option_and_a_new_mark_starts_it_again(sandbox):
    run(sandbox, options={"stale-disruption.timeout": "1h"})
    pod = create_pod(sandbox, "a", [mark(sandbox.now())])
    sandbox.advance("50m")
    sandbox.patch(pod, {"status": {"conditions": [mark(sandbox.now())]}}, subresource="status")
    sandbox.advance("50m")
    assert is_marked(sandbox, pod)
    sandbox.advance("10m")
    assert not is_marked(sandbox, pod)


def test_a_pod_that_is_deleted_in_time_keeps_its_mark(sandbox):
    run(sandbox)
    pod = create_pod(sandbox, "a", [mark(sandbox.now())])
    sandbox.patch(pod, {"metadata": {"finalizers": ["example.com/hold"]}})
    sandbox.settle()
    assert sandbox.state(pod.key).state == "scheduled"
    sandbox.delete(pod)
    sandbox.settle()
    assert sandbox.state(pod.key).state == "idle"
    sandbox.advance("1h")
    assert is_marked(sandbox, pod)


@pytest.mark.parametrize("their_change", ["another condition", "a new mark"])
def test_a_concurrent_status_write_is_never_overwritten(sandbox, proxy, their_change):
    pod = create_pod(sandbox, "a", [mark()])
    theirs = [mark(), CUSTOM] if their_change == "another condition" else [mark(sandbox.now() + timedelta(hours=1))]
    race = proxy.before("PATCH", lambda _: sandbox.patch(pod, {"status": {"conditions": theirs}}, subresource="status"))
    run(sandbox, kubeconfig=proxy.kubeconfig)
    assert race.hits == 1
    assert conditions_of(sandbox, pod)[-1] == theirs[-1]
    assert is_marked(sandbox, pod) == (their_change == "a new mark")


def test_a_failed_write_is_retried(sandbox, proxy):
    pod = create_pod(sandbox, "a", [mark()])
    proxy.respond("PATCH", 500, {"kind": "Status", "code": 500, "reason": "InternalError"}, times=3)
    run(sandbox, kubeconfig=proxy.kubeconfig)
    assert not is_marked(sandbox, pod)


def test_it_serves_every_namespace_with_no_more_than_its_own_roles(sandbox, spawn):
    granted = grant(sandbox._servers.cluster, "-c", "stale-disruption")
    pods = [create_pod(sandbox, sandbox.namespace, [mark()], namespace=each) for each in (None, "default")]
    for role, kubeconfig in (("watcher", granted.watcher), ("worker", granted.worker)):
        spawn(role, "-c", "stale-disruption", "--redis-url", sandbox.redis_url, "--kubeconfig", kubeconfig)
    wait_for(lambda: not any(is_marked(sandbox, pod) for pod in pods), timeout=60)
    assert granted.refused() == []
