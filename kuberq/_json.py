"""JSON on orjson, with the standard library for the rare documents that orjson refuses."""

import json
import json.scanner
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any

import orjson

Json = dict[str, Any]

_MAX_DEPTH = 10_000  # what the API server accepts
_recursion_lock = threading.RLock()


def loads(data: bytes | str) -> Any:
    """Parse JSON. Raises ValueError."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    decoder: Any = json.JSONDecoder()
    # The C scanner's depth limit cannot be raised from Python 3.12 on.
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    with _room_to_recurse():
        return decoder.decode(data if isinstance(data, str) else data.decode(errors="replace"))


def dumps(obj: object, *, sort_keys: bool = False) -> bytes:
    """Compact JSON. Also takes any Mapping, tuples, and aware datetimes (as Kubernetes writes them)."""
    options = orjson.OPT_PASSTHROUGH_DATETIME | (orjson.OPT_SORT_KEYS if sort_keys else 0)
    try:
        return orjson.dumps(obj, default=_plain, option=options)
    except orjson.JSONEncodeError:
        pass
    with _room_to_recurse():
        return json.dumps(obj, default=_plain, sort_keys=sort_keys, separators=(",", ":")).encode()


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            raise TypeError("a datetime needs a time zone to be sent as JSON; use datetime.now(UTC)")
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent as JSON")


@contextmanager
def _room_to_recurse() -> Iterator[None]:
    with _recursion_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + 2 * _MAX_DEPTH)  # two frames a level
        try:
            yield
        except RecursionError:
            raise ValueError("the JSON document is nested too deeply") from None
        finally:
            sys.setrecursionlimit(limit)
