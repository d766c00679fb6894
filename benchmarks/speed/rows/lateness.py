"""How long after its expiry a token is gone, when ten expire together each second.

The work is mostly waiting, so the contenders do it at the same time. Each has a cluster of its own, and its own
third of every second.
"""

import math
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from benchmarks.speed.api import SECRETS, Observer, observe, request
from benchmarks.speed.bench import OURS, Bench, say, wait_until
from benchmarks.speed.contenders import GO, KOPF, Probe, token_cleaner
from benchmarks.speed.results import Line, Target, require
from benchmarks.speed.seeding import bootstrap_token, numbered, token_name
from kuberq._sandbox import Child, Cluster

_TOGETHER = 10
_CONTENDERS = (OURS, GO, KOPF)


def measure(bench: Bench) -> list[Line]:
    count = bench.sized(200, 20)
    runs = []
    for run in range(1, bench.runs + 1):
        runs.append(_run(bench, count))
        say(f"  run {run}: { {name: median(lateness) for name, lateness in runs[-1].items()} }")
    medians = {name: [median(run[name]) for run in runs] for name in _CONTENDERS}
    earliest, never_early = [min(run[OURS]) for run in runs], Target("at least", 0, statistic="lowest")
    return [
        Line(f"Lateness of {count} expiries, median", "ms", medians.pop(OURS), medians, [Target("at most", 1.5, GO)]),
        Line("Lateness of the earliest", "ms", earliest, targets=[never_early]),
    ]


@dataclass
class _Lane:
    cluster: Cluster
    deletions: Observer
    children: list[Child]
    due: dict[str, float] = field(default_factory=dict)

    def schedule(self, number: int, expires: float) -> None:
        request(self.cluster, SECRETS, bootstrap_token(numbered(number), expires))
        self.due[token_name(numbered(number))] = expires

    def milliseconds_late(self) -> list[float]:
        seen = self.deletions.seen
        wait_until(lambda: all(name in seen for name in self.due), "every token had gone", *self.children, every=0.5)
        return [(seen[name] - due) * 1000 for name, due in self.due.items()]


def _run(bench: Bench, count: int) -> dict[str, list[float]]:
    with ExitStack() as stack:
        lanes = {}
        for name in _CONTENDERS:
            cluster = stack.enter_context(Cluster())
            deletions = stack.enter_context(observe(cluster, "DELETED"))
            lanes[name] = _Lane(cluster, deletions, stack.enter_context(token_cleaner(bench, cluster, name)))
        for lane in lanes.values():
            Probe(lane.cluster, lane.deletions, "warmup").deleted_at(*lane.children)

        # Tokens that never fall due show how long creating the others will take.
        start, trials = time.time(), 10
        for lane in lanes.values():
            for number in range(trials):
                request(lane.cluster, SECRETS, bootstrap_token(f"trial{number}", start + 86400))
        first = math.ceil(time.time() + 1.5 * (time.time() - start) * count / trials + 1)

        for place, lane in enumerate(lanes.values()):
            for number in range(count):
                lane.schedule(number, first + number // _TOGETHER + place / len(lanes))
        require(time.time() < first, "the first token expired before the last was created; is the machine busy?")
        return {name: lane.milliseconds_late() for name, lane in lanes.items()}
