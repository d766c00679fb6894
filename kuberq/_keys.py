"""A key is `namespace/name`, or `name` when the object is cluster-scoped."""

import re

# What the API server accepts in a path segment. Kinds differ on the rest: an RBAC name may hold a space.
_SEGMENT = r"(?!\.\.?(?:/|\Z))[^/%\ud800-\udfff]+"
_KEY = re.compile(rf"{_SEGMENT}(?:/{_SEGMENT})?")


def is_key(text: object) -> bool:
    return isinstance(text, str) and _KEY.fullmatch(text) is not None


def make_key(namespace: str | None, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def split_key(key: str) -> tuple[str | None, str]:
    namespace, _, name = key.rpartition("/")
    return namespace or None, name
