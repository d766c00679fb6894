"""What Redis remembers of each watch: its lease, its resume point, its objects and their kept fields."""

from collections.abc import Iterable, Sequence
from time import monotonic, sleep
from typing import Any, Literal, NamedTuple

from redis import Redis

from kuberq._json import Json

from . import layout
from .scripts import Script

# The resume points that are not versions.
NOTHING_TO_WATCH = "none"
LISTING = "list:"  # followed by how far the list has got

Mode = Literal["watch", "list", "distrust"]

# How long a list waits for earlier syncs' writes. It cannot insist, since one outside the selectors makes no event.
_CATCH_UP = 0.5

_hold = Script("watch/hold", "hold", flags="allow-oom")
_let_go = Script("watch/hold", "let_go", flags="allow-oom")
_is_current = Script("watch/commit", "is_current", flags="no-writes")
_commit = Script("watch/commit", "commit")
_remove_unlisted = Script("watch/commit", "remove_unlisted")
_retire = Script("watch/retire", "retire", flags="allow-oom")
_others_have = Script("watch/hold", "others_have", flags="no-writes")
_cache_get = Script("watch/cache", "cache_get", flags="no-writes")
_cache_page = Script("watch/cache", "cache_page", flags="no-writes")

# A key, its encoded record or False if it is to be removed, and its kept fields or False.
Change = tuple[str, str | Literal[False], str | Literal[False]]


class Position(NamedTuple):
    point: str  # a resourceVersion to resume from, or where a list had got to; "" at first
    code: str  # the fingerprint of the code that made the records
    distrusted: bool  # the records' versions mean nothing until a list has replaced them


class Displaced(Exception):
    """Redis is not where this watcher left it: it was wiped or rolled back, or another watcher took over."""


class CacheIncomplete(Exception):
    """The list that fills the watch's cache has not ended."""


class LeaseEnded(Exception):
    """Redis no longer has the run's lease."""


class Watches:
    """Each `watch` argument is as described in `lua/watch/commit.lua` and `hold.lua`."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def hold(self, watches: Sequence[Json], lease: float) -> list[bool]:
        return list(_hold(self._redis, watches, lease))

    def let_go(self, watches: Sequence[Json]) -> None:
        _let_go(self._redis, watches)

    def position(self, watch: Json) -> Position:
        stored: Any = self._redis.hmget(layout.watch_key(watch["id"], "state"), ["point", "code", "distrusted"])
        point, code, distrusted = ((value or b"").decode() for value in stored)
        return Position(point, code, bool(distrusted))

    def confirm(self, watch: Json, point: str) -> None:
        if not _is_current(self._redis, watch, point):
            raise Displaced

    def commit(self, watch: Json, previous: str, state: Json, mode: Mode, changes: Sequence[Change]) -> None:
        if not _commit(self._redis, watch, previous, state, mode, changes):
            raise Displaced

    def remove_unlisted(self, watch: Json, point: str, list_id: str) -> None:
        cursor = "0"
        while (cursor := _remove_unlisted(self._redis, watch, point, list_id, cursor)) != "0":
            if not cursor:
                raise Displaced

    def retire(self, grace: float) -> bool:
        """One step of removing superseded watches. Returns whether there was anything to remove."""
        return bool(_retire(self._redis, grace))

    def others_have(self, controller: str, key: str, own_watches: Iterable[str]) -> bool:
        """Whether a live watch on the controller's objects, other than these, has this one."""
        return bool(_others_have(self._redis, controller, key, dict.fromkeys(own_watches, True)))

    def keys(self, watch_id: str) -> set[str]:
        return {key.decode() for key, _ in self._redis.hscan_iter(layout.watch_key(watch_id, "objects"), count=1000)}

    def is_served(self, watch_id: str) -> bool:
        """False for an optional watch whose kind the cluster lacks."""
        stored: Any = self._redis.hmget(layout.watch_key(watch_id, "state"), ["complete", "point"])
        if not stored[0]:
            raise CacheIncomplete
        return bool(stored[1] != NOTHING_TO_WATCH.encode())

    def kept(self, watch_id: str, key: str) -> str | Literal[False]:
        """An object's JSON, "" if there is no such object, or False while the cache is behind a write."""
        reply = _cache_get(self._redis, watch_id, key)
        if not reply["complete"]:
            raise CacheIncomplete
        kept: str | Literal[False] = reply["kept"]
        return kept

    def all_kept(self, controller: str, execution: str, watch_id: str, index_entry: str | None) -> list[str]:
        """The JSON of a watch's objects. One that changes meanwhile may be there twice, the newer last."""
        objects: list[str] = []
        cursor, awaited, give_up = "0", "+inf", monotonic() + _CATCH_UP
        while True:
            waits = cursor == "0" and monotonic() < give_up
            page = _cache_page(
                self._redis, controller, execution, watch_id, index_entry or False, cursor, waits and awaited
            )
            if page.get("lost"):
                raise LeaseEnded
            if not page["complete"]:
                raise CacheIncomplete
            if "pending" in page:
                awaited = page["pending"]
                sleep(_CATCH_UP / 25)
                continue
            objects.extend(page["objects"])
            if (cursor := page["cursor"]) == "0":
                return objects
