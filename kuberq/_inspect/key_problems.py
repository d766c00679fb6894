"""Which of a controller's keys are not converging, so that `kuberq explain` has one to be given."""

from collections.abc import Iterator

from redis import Redis

from kuberq._store.backlog_views import troubled_timers
from kuberq._store.views import keys_in

from .problems import SCOPE_FIX, Problem, hot_problem, problem
from .snapshot import ControllerSnapshot
from .terminal import plural

_NAMED = 3  # keys that a problem names


def key_problems(redis: Redis, controller: ControllerSnapshot) -> Iterator[Problem]:
    name, parked = controller.name, controller.counts.parked
    look_and_retry = f"see why with `kuberq explain {name} KEY`, then `kuberq retry {name} --all`"
    if hot := controller.hot_keys:
        yield hot_problem(f"{name} {_some(hot, len(hot))}")
    if parked:
        some = _some(keys_in(redis, name, "parked", 0, _NAMED), parked)
        yield problem("parked", f"{name} has {plural(parked, 'parked key')}: {some}", look_and_retry)

    timers = troubled_timers(redis, name)
    for code, keys, trouble, fix in (
        ("backing-off", timers.backing_off, "backing off", look_and_retry),
        ("out-of-scope", timers.out_of_scope, "outside a worker's namespaces or selectors", SCOPE_FIX),
    ):
        if keys:
            count = ("at least " if timers.is_partial else "") + plural(len(keys), "key")
            yield problem(code, f"{name} has {count} {trouble}: {_some(keys, len(keys))}", fix)


def _some(keys: list[str], total: int) -> str:
    return ", ".join(keys[:_NAMED]) + (f" and {total - _NAMED:,} more" if total > _NAMED else "")
