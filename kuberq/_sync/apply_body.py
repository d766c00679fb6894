"""The server reads an apply as YAML 1.1, of which JSON is not quite a subset."""

import re

from kuberq import _json
from kuberq._json import Json

_REFUSED_OR_FOLDED = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+":?')
_LONGEST_IMPLICIT_KEY = 1000


def as_yaml(body: Json) -> bytes:
    text = _REFUSED_OR_FOLDED.sub(lambda match: f"\\u{ord(match[0]):04x}", _json.dumps(body).decode())
    return _STRING.sub(_mark_long_key, text).encode()


def _mark_long_key(match: re.Match[str]) -> str:
    string = match[0]
    return f"? {string}" if len(string) > _LONGEST_IMPLICIT_KEY and string.endswith(":") else string
