"""What was done and seen, over all seeds."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from . import checker
from .faults import PLAIN, WIPES
from .history import History


def summary(histories: Sequence[History]) -> str:
    faults = Counter(fault["name"] for history in histories for fault in history.all("fault"))
    quiet = [point for history in histories for point in history.all("quiet") if point["faults"]]
    last = [[point for point in history.all("quiet") if point["faults"]][-1] for history in histories]
    tokens = [due is not None and due <= point["clock"] for point in last for due in point["tokens"].values()]
    overlaps = [overlap for history in histories for overlap in checker.overlaps(history)]
    excuses = Counter(overlap.excuse or "nothing" for overlap in overlaps)
    waits = [point["waited"] for point in quiet]
    rows = {
        "faults": faults.total(),
        **{f"  {name}": count for name, count in sorted(faults.items())},
        "syncs recorded": sum(len(history.all("start")) for history in histories),
        "signed results seen in Redis": sum(len(history.applied) for history in histories),
        "quiet points": len(quiet),
        "  with no wipe in their round": sum(WIPES.keys().isdisjoint(point["faults"]) for point in quiet),
        "  with no replay either": sum(PLAIN.keys() >= set(point["faults"]) for point in quiet),
        "  seconds to reach one, median and most": f"{median(waits):.1f}, {max(waits):.1f}",
        "final states checked": sum(len(point["objects"]) for point in quiet),
        "Secrets due to go, and to stay": f"{tokens.count(True)}, {tokens.count(False)}",
        "overlaps": len(overlaps),
        **{f"  after {excuse}": count for excuse, count in sorted(excuses.items())},
        "  whose loser signed a result": sum(
            overlap.loser.completed and overlap.loser.signature is not None for overlap in overlaps
        ),
        "finishes that Redis refused": sum(len(history.all("refused")) for history in histories),
    }
    return "\n".join(f"{name:<42}{value:>12}" for name, value in rows.items())
