"""Redis with a million keys: its size, the cost of each step beside that at 10,000, and the longest script."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from benchmarks.speed.backlog import Backlog, ScriptRun
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import fresh_redis
from benchmarks.speed.results import Line, Target, number

_LONGEST_MS = 20


def measure(bench: Bench) -> list[Line]:
    few, many = bench.sized(10_000, 500), bench.sized(1_000_000, 5_000)
    baseline, keys = f"itself with {few:,}", f"{many:,} keys"
    with fresh_redis() as one, fresh_redis() as other:
        small, large = Backlog(one, few), Backlog(other, many)
        size = large.bytes_per_key()
        costs = bench.take_turns({baseline: small.costs, keys: large.costs})
        large.sweep()
        large.watch_and_fan_out()
        size_with_cache = large.bytes_per_key()
        large.sweep()

    lines = [
        Line(f"Redis memory a key, {keys}", "bytes", [size], targets=[Target("under", 1_000)]),
        Line("The same with each object's record and kept fields", "bytes", [size_with_cache]),
    ]
    for kind in ("add", "claim", "promote"):
        ours, at_few = ([run[kind] for run in costs[name]] for name in (keys, baseline))
        targets = [Target("at most", 2, baseline)]
        lines.append(Line(f"Redis time to {kind} a key, {keys}", "µs", ours, {baseline: at_few}, targets))
    return [*lines, _longest(large.scripts, keys)]


def _longest(scripts: Sequence[ScriptRun], keys: str) -> Line:
    by_kind = defaultdict(list)
    for run in scripts:
        by_kind[run.kind].append(run.microseconds / 1000)
    kinds = ", ".join(f"{kind} {number(median(times))} and {number(max(times))}" for kind, times in by_kind.items())
    slow = [run for run in scripts if run.microseconds > _LONGEST_MS * 1000]
    rehashing = max(run.microseconds for run in scripts if run.rehashed) / 1000
    note = (
        f"median and longest in ms: {kinds}. Of {len(scripts):,} scripts, {len(slow)} took over {_LONGEST_MS} ms, "
        f"{sum(run.rehashed for run in slow)} of them as Redis doubled a hash table. "
        f"The longest during a doubling took {number(rehashing)} ms."
    )
    longest = max(run.microseconds for run in scripts) / 1000
    return Line(f"Longest script, up to {keys}", "ms", [longest], {}, [Target("at most", _LONGEST_MS)], note)
