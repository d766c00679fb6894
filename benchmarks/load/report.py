"""The load test's table and plot."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.load.measure import Load, Round

TARGET_SPEED_UP = 3.6  # Of 4 workers over 1, with syncs of 100 ms and a concurrency of 4.


def markdown(load: Load, rounds: Sequence[Round], platform: str) -> str:
    first = rounds[0]
    lines = [
        f"{load.objects} objects, {'read live' if load.live_reads else 'cached'}, "
        f"syncs of {load.sync_seconds * 1000:g} ms, a concurrency of "
        f"{load.concurrency}, then {load.rate:g} changes a second for {load.seconds:g} s.",
        platform,
        "",
        "| Workers | Syncs/s | Speed-up | p50 ms | p99 ms | Changes | API requests per change | Lost | Overlapping |",
        "|--:" * 9 + "|",
        *(
            f"| {r.workers} | {r.syncs_per_second:.1f} | {_speed_up(r, first):.2f} "
            f"| {r.p50_seconds * 1000:.0f} | {r.p99_seconds * 1000:.0f} | {r.changes} "
            f"| {r.requests_per_change:.2f} | {r.lost} | {r.overlapping} |"
            for r in rounds
        ),
    ]
    for caveat in _caveats(load, rounds):
        lines += ["", caveat]
    by_workers = {r.workers: r for r in rounds if load.fills(r.workers)}
    if {1, 4} <= by_workers.keys() and (load.sync_seconds, load.concurrency) == (0.1, 4):
        ratio = _speed_up(by_workers[4], by_workers[1])
        verdict = "meets" if ratio >= TARGET_SPEED_UP else "MISSES"
        lines += [
            "",
            f"4 workers give {ratio:.2f} times the throughput of one, which {verdict} the target of {TARGET_SPEED_UP}.",
        ]
    return "\n".join(lines) + "\n"


def _caveats(load: Load, rounds: Sequence[Round]) -> Iterator[str]:
    for r in rounds:
        if not load.fills(r.workers):
            yield f"With worker={r.workers} the backlog was too short for Syncs/s to mean much; raise --objects."
        if r.changes_per_second < 0.9 * load.rate:
            yield f"With worker={r.workers} the generator managed only {r.changes_per_second:.1f} changes a second."


def plot(load: Load, rounds: Sequence[Round], path: Path) -> None:
    from matplotlib.figure import Figure  # Installed by `make load` alone.

    workers = [r.workers for r in rounds]
    linear = [rounds[0].syncs_per_second * count / workers[0] for count in workers]
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(workers, linear, "--", color="grey", label="linear")
    axes.plot(workers, [r.syncs_per_second for r in rounds], "o-", label="measured")
    for r in rounds:
        point = (r.workers, r.syncs_per_second)
        axes.annotate(f"{r.syncs_per_second:.0f}", point, (0, -15), textcoords="offset points", ha="center")
    title = f"Syncs of {load.sync_seconds * 1000:g} ms, {load.concurrency} at a time in each worker"
    axes.set(title=title, xlabel="Workers", ylabel="Syncs a second", xticks=workers, ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)


def _speed_up(measured: Round, base: Round) -> float:
    return measured.syncs_per_second / base.syncs_per_second if base.syncs_per_second else float("nan")
