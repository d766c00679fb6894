"""Whether a process's loops still turn, and what keeps it from working."""

import logging
from time import monotonic

WEDGED_AFTER = 120.0  # every wait in a loop is far shorter, an outage of Redis or the API included
_REMIND_AFTER = 60.0

log = logging.getLogger("kuberq.health")


class Health:
    """Safe to share between threads, as long as each part is reported by one."""

    def __init__(self) -> None:
        self._beats: dict[str, float] = {}
        self._problems: dict[str, str] = {}
        self._logged: dict[str, float] = {}

    def beat(self, loop: str) -> None:
        self._beats[loop] = monotonic()

    def loop_ended(self, loop: str) -> None:
        self._beats.pop(loop, None)

    def wedged(self) -> list[str]:
        return [loop for loop, beat in list(self._beats.items()) if monotonic() - beat > WEDGED_AFTER]

    def starting(self, part: str, doing: str) -> None:
        """Not ready yet, for an ordinary reason that needs no log line."""
        self._problems[part] = doing

    def problem(self, part: str, reason: str) -> None:
        """Not ready. It is logged when the reason changes, and then once a minute."""
        if self._problems.get(part) != reason or monotonic() - self._logged.get(part, -_REMIND_AFTER) >= _REMIND_AFTER:
            log.warning("%s: %s", part, reason)
            self._logged[part] = monotonic()
        self._problems[part] = reason

    def ready(self, part: str) -> None:
        if self._problems.pop(part, None) is not None and self._logged.pop(part, None) is not None:
            log.info("%s: recovered", part)

    def problems(self) -> dict[str, str]:
        return dict(self._problems)
