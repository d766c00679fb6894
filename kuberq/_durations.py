"""Lengths of time, as people write them."""

import math
import re
from datetime import timedelta

Duration = float | timedelta | str

_UNITS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER}) *(ms|s|m|h|d) *")


def to_seconds(duration: Duration) -> float:
    """Seconds from a number, a timedelta, or text such as `90`, `90s` or `1h30m`. Raises ValueError."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if isinstance(duration, int | float) and not isinstance(duration, bool) and math.isfinite(duration):
        return float(duration)
    if isinstance(duration, str):
        text = duration.strip()
        if re.fullmatch(_NUMBER, text):
            return float(text)
        if re.fullmatch(f"(?:{_PART.pattern})+", text):
            return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    raise ValueError(f"{duration!r} is not a duration; write it like 500ms, 90s or 1h30m")


def format_seconds(seconds: float) -> str:
    """The two largest units, such as `250ms`, `4.2s` or `1h30m`."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    whole = round(seconds)
    large, small = ("d", "h") if whole >= 86400 else ("h", "m") if whole >= 3600 else ("m", "s")
    count, rest = divmod(whole, int(_UNITS[large]))
    rest //= int(_UNITS[small])
    return f"{count}{large}{rest}{small}" if rest else f"{count}{large}"
