"""Distinct keys added a second, by one process."""

import time
from functools import partial

from benchmarks.speed.bench import OURS, Bench
from benchmarks.speed.cache import CONTROLLER, keys
from benchmarks.speed.contenders import QUEUE_PEERS, fresh_redis, queue_peer, reported, unfinished
from benchmarks.speed.results import Line, Target, require
from kuberq._store.queue import Queue
from kuberq._store.views import count_keys


def measure(bench: Bench) -> list[Line]:
    peers = {peer: partial(_peer, bench, peer, bench.sized(5_000, 100)) for peer in QUEUE_PEERS}
    rates = bench.take_turns({OURS: partial(_ours, bench.sized(60_000, 1_000)), **peers})
    return [Line("Keys added, one process", "/s", rates.pop(OURS), rates, [Target("at least", 10, "RQ")])]


def _ours(count: int) -> float:
    with fresh_redis() as store:
        batch, queue = keys(range(count)), Queue(store.redis)
        store.redis.ping()
        start = time.perf_counter()
        queue.add(CONTROLLER, batch)
        seconds = time.perf_counter() - start
        require(count_keys(store.redis, CONTROLLER).queued == count, "not every key was queued")
    return count / seconds


def _peer(bench: Bench, peer: str, count: int) -> float:
    with fresh_redis() as store, queue_peer(bench, peer, store, "add", str(count)) as producer:
        seconds = reported(producer, "seconds")
        require(unfinished(peer, store) == count, f"{peer} did not queue every job")
    return count / seconds
