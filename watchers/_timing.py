"""How long a watch waits for things, in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    watch_seconds: int = 45  # the server ends each watch by then, so a longer silence means a dead connection
    silence: float = 50.0
    confirm_every: float = 0.5  # how soon an idle watch notices that Redis was wiped
    longest_pause: float = 5.0
    look_for_kind_every: float = 10.0
    give_way_after: float = 15.0  # so long cut off from the API server, it lets a standby try
