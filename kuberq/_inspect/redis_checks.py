"""`kuberq doctor` on Redis, and on the roles that it shows. Nothing here writes."""

from collections.abc import Iterable, Iterator
from typing import Any

from redis import Redis, RedisError

from kuberq._store.connection import RedisAddress
from kuberq._store.fleet import Fleet
from kuberq._store.fleet_views import stamped_cluster
from kuberq._usage import UsageError

from .access import diagnose
from .checks import Check
from .problems import controller_problems, fleet_problems
from .snapshot import take_snapshot
from .terminal import plural

_NEARLY_FULL = 0.9
_DELIBERATE_OR_PASSING = {"suspended", "paused", "paused-by-setting", "watch-listing"}


def redis_checks(address: RedisAddress, cluster: str | None, expected: Iterable[str]) -> Iterator[Check]:
    """`cluster` is the uid of its kube-system, if known. `expected` are controllers that should be running."""
    try:
        with address.connect() as redis:
            yield from _server(redis, address)
            Fleet(redis).check_format()
            yield _ownership(redis, cluster)
            yield from _roles(redis, expected)
    except UsageError as error:
        yield Check.failed("redis", error)
    except RedisError as error:
        yield Check("fail", "redis", *diagnose(address, error))


def _server(redis: Redis, address: RedisAddress) -> Iterator[Check]:
    info: Any = redis.info()
    name = f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"Redis {info['redis_version']}"
    try:
        Fleet(redis).check_server()
    except UsageError as error:
        yield Check.failed("redis", error)
    else:
        yield Check("ok", "redis", f"{name} at {address}, with maxmemory-policy {info.get('maxmemory_policy')}")
    if info.get("role", "master") != "master":
        yield Check("fail", "redis", f"{address} is a replica", "name its master in --redis-url")
    if (limit := info.get("maxmemory")) and (share := info["used_memory"] / limit) > _NEARLY_FULL:
        fix = "raise maxmemory; a full Redis takes no new keys"
        yield Check("fail" if share >= 1 else "warn", "redis", f"it uses {share:.0%} of its maxmemory", fix)
    redis.eval("return 1", 0)  # the whole queue is scripts, which an ACL may forbid


def _ownership(redis: Redis, cluster: str | None) -> Check:
    stamped = stamped_cluster(redis)
    if cluster and stamped and cluster != stamped:
        return Check(
            "fail",
            "database",
            f"it holds the state of another cluster (kube-system uid {stamped}, ours is {cluster})",
            "check the kubeconfig's context; each cluster needs a database of its own",
        )
    whose = "belongs to this cluster" if cluster else "its cluster was not compared"
    return Check("ok", "database", f"its format is ours, and {whose if stamped else 'no cluster has claimed it'}")


def _roles(redis: Redis, expected: Iterable[str]) -> Iterator[Check]:
    fleet = take_snapshot(redis)
    if fleet.schedulers:
        yield Check("ok", "roles", plural(len(fleet.schedulers), "scheduler"))
    names = sorted(expected) or list(fleet.controllers)
    if not names:
        yield Check("fail", "roles", "no controller uses this Redis", "start a watcher and a worker, or `kuberq run`")
    problems = list(fleet_problems(fleet))
    for name in names:
        if (controller := fleet.controllers.get(name)) is None:
            yield Check("fail", "roles", f"no watcher or worker runs {name}", "start both, or `kuberq run`")
        elif found := list(controller_problems(controller)):
            problems += found
        else:
            watchers = plural(len({watch.watcher for watch in controller.watches} - {None}), "active watcher")
            yield Check("ok", "roles", f"{name}: {watchers}, {plural(len(controller.fingerprints), 'worker')}")
    for each in problems:
        yield Check("warn" if each["code"] in _DELIBERATE_OR_PASSING else "fail", "roles", each["message"], each["fix"])
