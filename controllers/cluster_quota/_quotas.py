"""A quota's sync is the only writer of its pairs. Namespaces only wake it, so no race can leave a stale pair."""

from collections.abc import Iterable, Iterator
from typing import Any

from kuberq import Context, Controller, Indexed, Object, PermanentError

from ._anchors import anchors_of, offered_by
from ._selector import Clause, InvalidSelector, Selector, by_name, facts, parse

_SELECTABLE = ["metadata.labels", "metadata.annotations"]
_COMMON = 50  # a clause that this many namespaces meet is worth avoiding

cluster_quota = Controller(
    "cluster-quota", "quota.openshift.io/v1", "ClusterResourceQuota", keep=["spec.selector", "status"]
)
cluster_quota.index("fact", "v1", "Namespace")(facts)


@cluster_quota.index("anchor")
def _anchors(quota: Object) -> Iterator[str]:
    return anchors_of(_selector(quota)[0])


@cluster_quota.watches("v1", "Namespace", changes=_SELECTABLE, keep=_SELECTABLE, metadata_only=True)
def _quotas_that_could_select(namespace: Object) -> list[Indexed]:
    return [Indexed("anchor", anchor) for anchor in offered_by(namespace)]


@cluster_quota.on_startup
def _common_clauses(options: None) -> dict[Clause, int]:
    """How many namespaces met each when this worker last looked. It affects only speed."""
    return {}


@cluster_quota.sync
def _sync(quota: Object, ctx: Context) -> None:
    selector, problem = _selector(quota)
    members = {namespace.name for namespace in _candidates(selector, ctx) if selector.matches(namespace)}
    ctx.set_links(members)
    if (entries := _entries_for(members, _entries(quota))) != _entries(quota):
        # OpenShift's CRD requires `total`. Merging nothing into it leaves one that is there alone.
        ctx.patch_status({"namespaces": entries, "total": {}})
    if problem:
        raise PermanentError(f"spec.selector is invalid: {problem}")


def _selector(quota: Object) -> tuple[Selector, str | None]:
    """While its selector is invalid, a quota keeps the members it has, for as long as they exist."""
    try:
        return parse(quota), None
    except InvalidSelector as error:
        return by_name(entry.get("namespace", "") for entry in _entries(quota)), str(error)


def _candidates(selector: Selector, ctx: Context) -> Iterable[Object]:
    """The namespaces that meet one of the selector's clauses: the rarest, as far as this worker knows."""
    common: dict[Clause, int] = ctx.state
    clause = min(selector.values + selector.keys, key=lambda clause: common.get(clause, 0), default=None)
    if clause is None:
        return ctx.list_cached("v1", "Namespace")
    found = [namespace for fact in clause for namespace in ctx.list_cached("v1", "Namespace", Indexed("fact", fact))]
    if len(found) >= _COMMON:
        common[clause] = len(found)
    else:
        common.pop(clause, None)
    return found


def _entries(quota: Object) -> list[dict[str, Any]]:
    return quota.status.get("namespaces") or []


def _entries_for(members: set[str], old: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that stay keep their place and their usage. New ones go last."""
    staying = [entry for entry in old if entry.get("namespace") in members]
    joining = members - {entry["namespace"] for entry in staying}
    return staying + [{"namespace": name, "status": {}} for name in sorted(joining)]
