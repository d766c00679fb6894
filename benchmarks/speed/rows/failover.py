"""From `kill -9` of every active process until the standbys have deleted a token that came just after it."""

from benchmarks.speed.bench import OURS, Bench
from benchmarks.speed.contenders import GO
from benchmarks.speed.results import Line, Target
from benchmarks.speed.waiting import observations


def measure(bench: Bench) -> list[Line]:
    ours, theirs = ([run.failover for run in observations(bench)[name]] for name in (OURS, GO))
    work = "A new token is handled, after `kill -9` with standbys running"
    return [Line(work, "s", ours, {GO: theirs}, [Target("at most", 5)])]
