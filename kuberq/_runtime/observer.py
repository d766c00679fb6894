"""What the roles report for metrics. This base class ignores it all, for processes that serve none."""

from collections.abc import Sequence


class Observer:
    def api_request(self, method: str, code: int, seconds: float) -> None:
        """`code` is 0 when there was no answer."""

    def sync_started(self, controller: str, waited: float) -> None:
        """`waited` is the time from the key's add."""

    def sync_ended(self, controller: str, outcome: str, seconds: float) -> None:
        """`outcome` is the queue's, or `lost`."""

    def timers_fired(self, controller: str, lateness: Sequence[float]) -> None:
        """Each is the time from being due to being queued."""

    def events_stored(self, controller: str, kind: str, count: int, seconds: float) -> None:
        """`seconds` is the time from reading a batch of events to having it in Redis."""
