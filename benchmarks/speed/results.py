"""Samples, targets and verdicts, and the table that shows them."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

Samples = Sequence[float]

_COMPARISONS = {"at least": operator.ge, "over": operator.gt, "at most": operator.le, "under": operator.lt}
_STATISTICS: dict[str, Callable[[Samples], float]] = {"median": median, "highest": max, "lowest": min}


class BenchmarkFailed(Exception):
    """The work was not done as it should have been, so there is no figure to report."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BenchmarkFailed(otherwise)


@dataclass(frozen=True)
class Target:
    """A bound on our figure or, with `of`, on its ratio to that peer's median."""

    comparison: Literal["at least", "over", "at most", "under"]
    bound: float
    of: str | None = None
    statistic: Literal["median", "highest", "lowest"] = "median"


@dataclass(frozen=True)
class Line:
    work: str
    unit: str
    ours: Samples
    peers: Mapping[str, Samples] = field(default_factory=dict)
    targets: Sequence[Target] = ()
    note: str = ""

    def judged(self, target: Target) -> float:
        """The figure that is held against the target's bound."""
        figure = _STATISTICS[target.statistic](self.ours)
        return figure / median(self.peers[target.of]) if target.of else figure

    def meets(self, target: Target) -> bool:
        return bool(_COMPARISONS[target.comparison](self.judged(target), target.bound))

    @property
    def met(self) -> bool:
        return all(map(self.meets, self.targets))


def rate(progress: Sequence[tuple[float, int]], *, warm_up: int = 1) -> float:
    """Per second, from (time, done so far) pairs. The clock starts once `warm_up` are done, so start-up is out."""
    running = [(time, done) for time, done in progress if done >= warm_up]
    require(running and running[-1][0] > running[0][0], "too little was seen to give a rate; raise --scale")
    (start, before), (end, after) = running[0], running[-1]
    require(after > before, "the work stalled")
    return (after - before) / (end - start)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples: Samples, unit: str) -> str:
    middle = f"{number(median(samples))} {unit}".strip()
    return middle if len(samples) == 1 else f"{middle} ({number(min(samples))} to {number(max(samples))})"


def table(lines: Iterable[Line]) -> str:
    """As Markdown, with the notes below it."""
    rows, notes = [["Work", "kuberq", "Peers", "Ratio", "Target", "Verdict"], ["---"] * 6], []
    for line in lines:
        columns = [
            [line.work],
            [spread(line.ours, line.unit)],
            [f"{peer}: {spread(samples, line.unit)}" for peer, samples in line.peers.items()],
            [f"{number(line.judged(target))} x {target.of}" for target in line.targets if target.of],
            [_describe(target, line.unit) for target in line.targets],
            ["met" if line.meets(target) else "MISSED" for target in line.targets],
        ]
        rows.append(["<br>".join(column) for column in columns])
        if line.note:
            notes.append(f"- {line.work}: {line.note}")
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join(filter(None, [text, "\n".join(notes)]))


def _describe(target: Target, unit: str) -> str:
    statistic = "" if target.statistic == "median" else f"{target.statistic} "
    return f"{statistic}{target.comparison} {target.bound:,g} {f'x {target.of}' if target.of else unit}".strip()
