"""How far behind one controller's queue is. Nothing here writes. `now` is Redis's clock."""

from itertools import islice
from typing import Any, NamedTuple

from redis import Redis

from . import layout
from .views import OUT_OF_SCOPE, KeyView, keys_in, view_keys

_HOT_FOR = 5.0  # after its hold has ended, as in `lua/queue/hot_keys.lua`
_PAGE, _MOST_STALE = 50, 1000
_MOST_TIMERS = 10_000


class TroubledTimers(NamedTuple):
    backing_off: list[str]
    out_of_scope: list[str]
    is_partial: bool  # there may be more timers than were read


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


def has_failed(view: KeyView) -> bool:
    """Since it last settled. A key that has left the parked state has its error, but no count."""
    return bool(view.failures or view.setbacks or view.error)


def is_failing(view: KeyView) -> bool:
    """Parked, or backing off. A key with a note waits because its sync said so."""
    backing_off = view.state == "scheduled" and has_failed(view) and view.note is None
    return backing_off or view.state == "parked"


def troubled_timers(redis: Redis, controller: str) -> TroubledTimers:
    """Among those due first, since every settled key may have a timer too."""
    keys = keys_in(redis, controller, "scheduled", 0, _MOST_TIMERS)
    # The rule of `is_failing`, on four fields: whole views take twice as long, and bring every traceback along.
    with redis.pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.hmget(layout.job_key(layout.job_id(controller, key)), ["note", "error", "failures", "setbacks"])
        jobs = dict(zip(keys, pipeline.execute(), strict=True))
    return TroubledTimers(
        backing_off=sorted(key for key, (note, *failed) in jobs.items() if note is None and any(failed)),
        out_of_scope=sorted(key for key, (note, *_) in jobs.items() if note == OUT_OF_SCOPE.encode()),
        is_partial=len(keys) == _MOST_TIMERS,
    )


def failing_keys(redis: Redis, controller: str) -> list[str]:
    """Scans in small steps, since every settled key may have a timer too."""
    found: dict[str, None] = {}
    for registry in (layout.failed_key(controller), layout.scheduled_key(controller)):
        ids = (layout.parse_job_id(id.decode(errors="replace")) for id, _ in redis.zscan_iter(registry, count=250))
        keys = (parsed[1] for parsed in ids if parsed and parsed[0] == controller)
        while batch := list(islice(keys, 250)):
            found |= dict.fromkeys(view.key for view in view_keys(redis, controller, batch) if is_failing(view))
    return list(found)
