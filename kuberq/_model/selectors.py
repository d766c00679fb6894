"""Label and field selectors. The server applies them to watches; workers apply them to what they read live."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from kuberq._json import Json

Selector = str | Mapping[str, str]

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9.-]+/)?{_NAME}"
_VALUE = rf"(?:{_NAME})?"
_PRESENCE = re.compile(rf"(!?)\s*({_KEY})")
_COMPARISON = re.compile(rf"({_KEY})\s*(==|=|!=|<|>)\s*({_VALUE})")
_MEMBERSHIP = re.compile(rf"({_KEY})\s+(in|notin)\s*\((\s*{_VALUE}\s*(?:,\s*{_VALUE}\s*)*)\)")
_FIELD_TERM = re.compile(r"([A-Za-z0-9_.-]+)(==|=|!=)((?:[^\\,=]|\\[\\,=])*)")

# The selectable fields whose names are not their paths.
_FIELD_PATHS = {("Job", "status.successful"): "status.succeeded", ("Event", "source"): "source.component"}


class LabelSelector:
    def __init__(self, selector: Selector | None) -> None:
        if isinstance(selector, Mapping):
            terms = [f"{key}={value}" for key, value in sorted(selector.items())]
        else:
            terms = re.split(r",(?![^(]*\))", selector) if selector else []
        self.text = ",".join(terms)
        self._tests = [_label_test(term.strip()) for term in terms]

    def matches(self, data: Json) -> bool:
        labels = data["metadata"].get("labels") or {}
        return all(test(labels.get(key)) for key, test in self._tests)


def _label_test(term: str) -> tuple[str, Callable[[str | None], bool]]:
    if match := _PRESENCE.fullmatch(term):
        wanted = not match[1]
        return match[2], lambda value: (value is not None) == wanted
    if match := _COMPARISON.fullmatch(term) or _MEMBERSHIP.fullmatch(term):
        key, operator, operand = match.groups()
        if operator not in ("<", ">"):
            values, wanted = {value.strip() for value in operand.split(",")}, operator not in ("!=", "notin")
            return key, lambda value: (value in values) == wanted
        if operand.isdigit():
            sign = 1 if operator == ">" else -1
            return key, lambda value: bool(value and value.isdigit() and (int(value) - int(operand)) * sign > 0)
    raise ValueError(f"{term!r} is not a label selector; write it like app=web, tier!=db or env in (a,b)")


class FieldSelector:
    def __init__(self, selector: Selector | None) -> None:
        if isinstance(selector, Mapping):
            terms = [field + "=" + re.sub(r"[\\,=]", r"\\\g<0>", value) for field, value in sorted(selector.items())]
        else:
            terms = [term.strip() for term in re.findall(r"(?:[^\\,]|\\.)+", selector or "")]
        self.text = ",".join(terms)
        self._terms: list[tuple[str, bool, str]] = []
        for term in terms:
            if not (match := _FIELD_TERM.fullmatch(term)):
                raise ValueError(f"{term!r} is not a field selector; write it like status.phase=Running")
            self._terms.append((match[1], match[2] != "!=", re.sub(r"\\(.)", r"\1", match[3])))

    def matches(self, data: Json) -> bool:
        return all(_field_equals(data, field, value) == wanted for field, wanted, value in self._terms)


def _field_equals(data: Json, field: str, expected: str) -> bool:
    value: Any = data
    for step in _FIELD_PATHS.get((data["kind"], field), field).split("."):
        value = value.get(step) if isinstance(value, dict) else None
    if value is None:
        return expected in ("", "false", "0")  # the server omits zero values
    return expected == (str(value).lower() if isinstance(value, bool) else str(value))
