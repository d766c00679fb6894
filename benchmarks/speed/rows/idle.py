"""Each role's CPU time while every token waits."""

from benchmarks.speed.bench import OURS, Bench
from benchmarks.speed.contenders import ROLES
from benchmarks.speed.results import Line, Target
from benchmarks.speed.waiting import observations


def measure(bench: Bench) -> list[Line]:
    runs, targets = observations(bench)[OURS], [Target("under", 1)]
    return [
        Line(f"Idle {role}", "% of a core", [run.idle_percent[role] for run in runs], {}, targets) for role in ROLES
    ]
