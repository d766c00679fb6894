"""A run signs its result by asking for a timer, decades away, at a minute that stands for that run alone.

Whoever reads the timers in Redis can then tell whose finish was applied, without asking kuberq.
"""

from datetime import UTC, datetime, timedelta

FIRST = datetime(2100, 1, 1, tzinfo=UTC)


def of_run(started: float) -> int:
    return int(started * 1000) % 10_000_000


def to_time(signature: int) -> datetime:
    return FIRST + timedelta(minutes=signature)


def from_score(score: float) -> int:
    """A timer is late by as long as the result took to reach Redis."""
    return round((score - FIRST.timestamp()) / 60)
