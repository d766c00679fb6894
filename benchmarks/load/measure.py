"""One round of the load test, at one number of workers."""

from dataclasses import dataclass

from benchmarks.load.checks import latency, overlapping, percentile, throughput
from benchmarks.load.generator import Generator
from benchmarks.load.processes import Processes
from benchmarks.load.stack import CONTROLLER, Stack

_PATIENCE = 30
_FEWEST_WAVES = 10
_RACED_KEYS = 10


@dataclass(frozen=True)
class Load:
    objects: int
    rate: float
    seconds: float
    sync_seconds: float
    concurrency: int
    live_reads: bool = False

    def fills(self, workers: int) -> bool:
        """Whether the backlog lasts for enough waves of syncs to give a rate."""
        return self.objects >= _FEWEST_WAVES * workers * self.concurrency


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
    changes_per_second: float  # that the generator managed


def measure(stack: Stack | Processes, load: Load, workers: int) -> Round:
    stack.scale(workers)
    patience = _PATIENCE + 2 * load.sync_seconds
    with Generator(stack, objects=load.objects, sync_seconds=load.sync_seconds) as generator:
        requests_before = generator.requests_by_others()

        # Throughput: a backlog is built up first, so that neither the generator's pace nor its CPU time
        # holds the workers back.
        stack.kuberq("pause", CONTROLLER)
        generator.change_all()
        stack.kuberq("resume", CONTROLLER)
        lost = set(generator.lost(patience))  # Kept, since a later change to its Widget would cover it.
        keys = set(generator.keys)
        backlog = [sync for sync in stack.syncs() if sync.key in keys]

        # Latency: changes arrive at a steady rate.
        steady = generator.change_steadily(load.rate, load.seconds)
        lost.update(generator.lost(patience))
        requests_per_change = (generator.requests_by_others() - requests_before) / len(generator.changes)

        # Races: only a change to a running key can be dropped, or start an overlapping sync.
        for key in generator.keys[:_RACED_KEYS]:
            generator.change_during_sync(key, patience)
        lost.update(generator.lost(patience))

    latencies = [took for change in steady if (took := latency(change, generator.sightings)) is not None]
    sent = [change.at for change in steady]
    return Round(
        workers=workers,
        changes=len(generator.changes),
        syncs_per_second=throughput(backlog),
        p50_seconds=percentile(latencies, 50),
        p99_seconds=percentile(latencies, 99),
        requests_per_change=requests_per_change,
        lost=len(lost),
        overlapping=len(overlapping(sync for sync in stack.syncs() if sync.key in keys)),
        changes_per_second=len(steady) / (max(sent) - min(sent) + 1 / load.rate),
    )
