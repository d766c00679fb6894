"""One round of the load test, at one number of workers."""

from dataclasses import dataclass

from benchmarks.load.checks import latency, overlapping, percentile, throughput
from benchmarks.load.generator import Generator
from benchmarks.load.processes import Processes
from benchmarks.load.stack import CONTROLLER, Stack


@dataclass(frozen=True)
class Load:
    objects: int
    rate: float
    seconds: float
    sync_seconds: float
    concurrency: int


@dataclass(frozen=True)
class Round:
    workers: int
    changes: int
    syncs_per_second: float
    p50_seconds: float
    p99_seconds: float
    requests_per_change: float
    lost: int
    overlapping: int


def measure(stack: Stack | Processes, load: Load, workers: int) -> Round:
    stack.scale(workers)
    patience = 30 + 2 * load.sync_seconds
    with Generator(stack, objects=load.objects, sync_seconds=load.sync_seconds) as generator:
        requests_before = generator.requests_by_others()

        # Throughput: a backlog is built up first, so that neither the generator's pace nor its CPU time
        # holds the workers back.
        stack.kuberq("pause", CONTROLLER)
        generator.change_all()
        stack.kuberq("resume", CONTROLLER)
        generator.lost(patience)
        keys = set(generator.keys)
        backlog = [sync for sync in stack.syncs() if sync.key in keys]

        # Latency: changes arrive at a steady rate.
        steady = generator.change_steadily(load.rate, load.seconds)
        lost = generator.lost(patience)
        requests = generator.requests_by_others() - requests_before

    latencies = [took for change in steady if (took := latency(change, generator.sightings)) is not None]
    return Round(
        workers=workers,
        changes=len(generator.changes),
        syncs_per_second=throughput(backlog),
        p50_seconds=percentile(latencies, 50),
        p99_seconds=percentile(latencies, 99),
        requests_per_change=requests / len(generator.changes),
        lost=len(lost),
        overlapping=len(overlapping(sync for sync in stack.syncs() if sync.key in keys)),
    )
