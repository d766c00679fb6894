"""How far behind one controller's queue is. Nothing here writes. `now` is Redis's clock."""

from itertools import islice
from typing import Any

from redis import Redis

from . import layout
from .views import KeyView, keys_in, view_keys

_HOT_FOR = 5.0  # after its hold has ended, as in `lua/queue/hot_keys.lua`
_PAGE, _MOST_STALE = 50, 1000


def oldest_wait(redis: Redis, controller: str, now: float) -> float | None:
    """How long the key at the head of either lane has been queued."""
    waits = []
    for lane in ("fresh", "background"):
        for start in range(0, _MOST_STALE, _PAGE):
            views = view_keys(redis, controller, keys_in(redis, controller, lane, start, _PAGE))
            waiting = [view.since for view in views if view.state == "queued" and view.lane == lane and view.since]
            waits += [max(now - since, 0.0) for since in waiting]
            if waiting or not views:
                break
    return max(waits, default=None)


def running_ages(redis: Redis, controller: str, now: float) -> list[float]:
    views = view_keys(redis, controller, keys_in(redis, controller, "running"))
    return [max(now - view.since, 0.0) for view in views if view.state == "running" and view.since]


def lease_deadline(redis: Redis, controller: str, key: str) -> float | None:
    execution: Any = redis.hget(layout.job_key(layout.job_id(controller, key)), "execution")
    deadline: Any = execution and redis.zscore(layout.controller_key(controller, "leases"), execution)
    return float(deadline) if deadline else None


def hot_keys(redis: Redis, controller: str, now: float) -> list[str]:
    stored: Any = redis.zrangebyscore(layout.controller_key(controller, "hot"), now - _HOT_FOR, "+inf")
    return sorted(key.decode(errors="replace") for key in stored)


def is_failing(view: KeyView) -> bool:
    """Parked, or backing off. A key with a note waits because its sync said so."""
    backing_off = view.state == "scheduled" and bool(view.failures or view.setbacks) and view.note is None
    return backing_off or view.state == "parked"


def failing_keys(redis: Redis, controller: str) -> list[str]:
    """Scans in small steps, since every settled key may have a timer too."""
    found: dict[str, None] = {}
    for registry in (layout.failed_key(controller), layout.scheduled_key(controller)):
        ids = (layout.parse_job_id(id.decode(errors="replace")) for id, _ in redis.zscan_iter(registry, count=250))
        keys = (parsed[1] for parsed in ids if parsed and parsed[0] == controller)
        while batch := list(islice(keys, 250)):
            found |= dict.fromkeys(view.key for view in view_keys(redis, controller, batch) if is_failing(view))
    return list(found)
