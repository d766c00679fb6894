"""Tells when a controller has nothing left to do."""

from collections.abc import Iterator

from kuberq._api.object import Object
from kuberq._kube import KubeClient
from kuberq._model.plan import Source
from kuberq._runtime.services import Services
from kuberq._store import layout
from kuberq._store.queue import Queue
from kuberq._store.views import KeyView, count_keys, keys_in, view_keys
from kuberq._store.watches import NOTHING_TO_WATCH, Watches
from kuberq.errors import UnknownKind


def unsettled(services: Services, admin: KubeClient) -> str | None:
    """What is still going on, if anything. Keys that are failing are the caller's business."""
    before = _progress(services)
    if busy := next(_queue_work(services), None):
        return busy
    for plan in services.plans:
        for source in plan.sources:
            for namespace in source.namespaces:
                if not _has_caught_up(services, admin, source, namespace):
                    return f"the watch of {source.kind[1]} for {plan.name} has not caught up"
    # No sync ran while the watches were compared with the server, so the comparison still holds.
    return next(_queue_work(services), None) or (None if _progress(services) == before else "syncs keep running")


def scheduled_keys(services: Services) -> Iterator[KeyView]:
    for plan in services.plans:
        yield from view_keys(services.redis, plan.name, keys_in(services.redis, plan.name, "scheduled"))


def _progress(services: Services) -> list[dict[str, int]]:
    return [count_keys(services.redis, plan.name).totals for plan in services.plans]


def _queue_work(services: Services) -> Iterator[str]:
    if services.redis.exists(layout.FAN_OUTS, layout.list_key(layout.INBOX)):
        yield "a resync or an inbox job is pending"
    now = Queue(services.redis).now()
    for key in scheduled_keys(services):
        is_resting = key.failures or key.reason in ("timer", "requested")
        if key.due is None or key.due <= now or not is_resting:
            yield f"{key.controller} {key.key} is about to run again ({key.error or key.reason})"
    for plan in services.plans:
        counts = count_keys(services.redis, plan.name)
        if counts.queued or counts.running:
            yield f"{plan.name} has {counts.queued} keys queued and {counts.running} running"


def _has_caught_up(services: Services, admin: KubeClient, source: Source, namespace: str) -> bool:
    store, watch = Watches(services.redis), source.watch_ids[namespace]
    point = store.position({"id": watch}).point
    try:
        resource = admin.resource(*source.kind)
    except UnknownKind:
        return point == NOTHING_TO_WATCH
    if not resource.namespaced and source.watch_for(None) != watch:
        return point == NOTHING_TO_WATCH
    if not point.isdigit():
        return False
    listed = admin.request(
        "GET",
        resource.path(namespace),
        query={"labelSelector": source.labels.text, "fieldSelector": source.fields.text},
        accept="application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
    )
    objects = [Object(item) for item in listed["items"] or ()]
    has_seen_changes = all(int(obj.resource_version) <= int(point) for obj in objects)
    return has_seen_changes and store.keys(watch) <= {obj.key for obj in objects}
