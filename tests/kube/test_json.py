import sys
from datetime import datetime, timedelta, timezone
from types import MappingProxyType

import pytest

from kuberq._json import dumps, loads


def test_mappings_tuples_and_aware_datetimes_are_written_as_kubernetes_expects():
    moment = datetime(2030, 1, 2, 5, 4, 5, 999, timezone(timedelta(hours=2)))
    document = MappingProxyType({"b": (1, 2), "a": moment})
    assert dumps(document, sort_keys=True) == b'{"a":"2030-01-02T03:04:05Z","b":[1,2]}'


def test_a_naive_datetime_is_refused():
    with pytest.raises(TypeError, match="time zone"):
        dumps({"at": datetime(2030, 1, 1)})


def test_a_huge_integer_is_written_exactly():
    assert dumps([2**80]) == b"[%d]" % 2**80


def test_nesting_beyond_orjsons_limits_survives_a_round_trip():
    limit = sys.getrecursionlimit()
    text = b'{"a":' * 1200 + b"1" + b"}" * 1200
    assert dumps(loads(text)) == text
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize("text", [b"", b"{", b"\xff", "nope", b"[" * 50_000], ids=lambda text: repr(text[:5]))
def test_what_is_not_json_is_a_value_error(text):
    with pytest.raises(ValueError):
        loads(text)
