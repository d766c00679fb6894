"""Verdicts and figures, from records that owe nothing to the queue under test."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Change:
    """A write that the API server accepted. `at` is when it was sent, by the generator's clock."""

    key: str
    generation: int
    at: float


@dataclass(frozen=True)
class Sighting:
    """A status that the generator's own watch delivered, by the same clock."""

    observed_generation: int
    at: float


@dataclass(frozen=True)
class Sync:
    """One run of the sync function, by the clock that containers share. Unfinished, it ends at infinity."""

    key: str
    worker: str
    start: float
    end: float


def parse_journal(text: str, deaths: Mapping[str, float]) -> list[Sync]:
    """In order of start. `deaths` has the time at which each dead worker died."""
    entries: dict[str, dict[str, Any]] = defaultdict(dict)
    for line in text.split("\n")[:-1]:  # What follows the last newline is still being written.
        entry = json.loads(line)
        entries[entry["id"]] |= entry
    syncs = [
        Sync(e["key"], e["worker"], e["start"], e.get("end", deaths.get(e["worker"], math.inf)))
        for e in entries.values()
    ]
    return sorted(syncs, key=lambda sync: sync.start)


def overlapping(syncs: Iterable[Sync]) -> list[Sync]:
    """The syncs that began while another of the same key was running."""
    busy_until: dict[str, float] = defaultdict(lambda: -math.inf)
    found = []
    for sync in sorted(syncs, key=lambda sync: sync.start):
        if sync.start < busy_until[sync.key]:
            found.append(sync)
        busy_until[sync.key] = max(busy_until[sync.key], sync.end)
    return found


def latency(change: Change, sightings: Mapping[str, Sequence[Sighting]]) -> float | None:
    """Seconds until the status covered this change or a later one. None if it never did, and so is lost."""
    for sighting in sightings.get(change.key, ()):
        if sighting.observed_generation >= change.generation:
            return sighting.at - change.at
    return None


def throughput(syncs: Iterable[Sync]) -> float:
    """Syncs a second while a backlog drains, without the first and last tenth, when threads stand idle."""
    ends = sorted(sync.end for sync in syncs if math.isfinite(sync.end))
    margin = len(ends) // 10
    middle = ends[margin : len(ends) - margin]
    return (len(middle) - 1) / (middle[-1] - middle[0]) if len(middle) > 1 else 0.0


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank, so always a value that was measured."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else math.nan
