"""A journal, sorted into what the checker reasons about."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from .journal import Entry


@dataclass
class Run:
    key: str
    pid: int
    value: str
    start: float
    leased: float  # when Redis last vouched for its lease before the start
    signature: int | None
    end: float = math.inf
    completed: bool = False


class Span(NamedTuple):
    start: float
    end: float


class History:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry["event"]].append(entry)
        self.lease: float = self.all("settings")[0]["lease"]
        self.killed = {entry["pid"]: entry["at"] for entry in self.all("killed")}
        self.applied = {(entry["key"], entry["signature"]) for entry in self.all("applied")}
        self.refused = Counter((entry["pid"], entry["key"]) for entry in self.all("refused"))
        self.stopped = {entry["pid"] for entry in self.all("stopped")}  # at rest, so with every result reported
        self.runs: dict[str, list[Run]] = defaultdict(list)  # by key, in the order of their starts
        ends = {entry["run"]: entry for entry in self.all("end")}
        for start in self.all("start"):
            leased = max(start["lease_ends"], start["at"]) - self.lease
            run = Run(start["key"], start["pid"], start["value"], start["at"], leased, start["signature"])
            if end := ends.get(start["run"]):
                run.end, run.completed = end["at"], end["completed"]
            else:
                run.end = self.killed.get(run.pid, math.inf)
            self.runs[run.key].append(run)

    def all(self, event: str) -> list[Entry]:
        return self._entries[event]

    def spans(self, event: str) -> list[Span]:
        return [Span(entry["since"], entry["at"]) for entry in self.all(event)]

    def outages(self, pid: int) -> list[Span]:
        """When this process could not reach Redis. Those with no time for a renewal between them count as one."""
        spans = sorted(Span(each["since"], each["at"]) for each in self.all("outage") if each["pid"] in (pid, None))
        merged: list[Span] = []
        for span in spans:
            if merged and span.start - merged[-1].end < self.lease / 10:
                merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
            else:
                merged.append(span)
        return merged
