"""From an object to what Redis remembers of it; see `lua/watch/records.lua`."""

import logging
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from typing import Any, TypeVar

from kuberq import _json
from kuberq._api.object import Object
from kuberq._api.targets import ALL_KEYS, Indexed, index_entry
from kuberq._json import Json
from kuberq._keys import is_key, make_key
from kuberq._kube import Resource, describe_error
from kuberq._model.fields import FieldSet
from kuberq._model.plan import Plan, Source
from kuberq._store.watches import Change
from kuberq._usage import suggest

T = TypeVar("T")

log = logging.getLogger("kuberq.watcher")


class Recorder:
    def __init__(self, plan: Plan, source: Source, owner: Resource | None) -> None:
        """`owner` is the controller's own kind, for a source that it owns."""
        self._plan = plan
        self._source = source
        self._owner = owner
        self._has_shown_traceback: set[str] = set()

    def removal(self, data: Json) -> Change:
        return Object(data).key, False, False

    def change(self, data: Json, list_id: str | None = None) -> Change:
        """An object that is of no interest counts as removed, so it takes no room."""
        source, declared, metadata = self._source, self._source.declared, data["metadata"]
        data["apiVersion"], data["kind"] = source.kind
        key, obj = make_key(metadata.get("namespace"), metadata["name"]), Object(data)
        record: Json = {"uid": metadata.get("uid", ""), "version": metadata.get("resourceVersion", "")}
        # Before the controller's functions see the object, which they might change.
        kept = source.keep is not None and _json.dumps(source.keep.project(data)).decode()
        if source.changes and (digest := _digest(source.changes, data)):
            record["digest"] = digest

        if declared.where and not self._guarded("its filter", obj, declared.where, obj):
            return key, False, False
        if declared.role != "primary":
            if targets := self._guarded("its mapping function", obj, self._targets, obj):
                record["targets"] = targets
            elif not kept:
                return key, False, False
        if source.indexes:
            record["index"] = sorted(
                entry
                for name in source.indexes
                for entry in self._guarded(f"its index {name}", obj, self._entries, name, obj) or ()
            )
        if list_id:
            record["list"] = list_id
        return key, _json.dumps(record).decode(), kept

    def _targets(self, obj: Object) -> list[str]:
        if self._owner is not None:
            return [f"={key}" for key in _owner_keys(obj, self._owner)]
        mapper = self._source.declared.mapper
        return sorted({self._encode(target) for target in _items(mapper(obj))}) if mapper else []

    def _encode(self, target: object) -> str:
        if target is ALL_KEYS:
            return "*"
        if isinstance(target, Indexed):
            if target.name not in (indexes := self._plan.primary.indexes):
                raise ValueError(f"there is no index {target.name!r}; {suggest(target.name, indexes)}")
            return "@" + _storable(index_entry(target.name, target.value))
        if not is_key(target):
            shown = repr(target) if isinstance(target, str) else f"a {type(target).__name__}"
            raise ValueError(f"it returned {shown}; return keys like 'namespace/name', Indexed or ALL_KEYS")
        return f"={target}"

    def _entries(self, name: str, obj: Object) -> set[str]:
        return {_storable(index_entry(name, value)) for value in _items(self._source.indexes[name](obj))}

    def _guarded(self, what: str, obj: Object, function: Callable[..., T], *arguments: object) -> T | None:
        """A fault in the controller's code costs that one result, and no other object or controller anything."""
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            log.error(
                "%s failed on %r: %s",
                what,
                obj,
                describe_error(error),
                exc_info=what not in self._has_shown_traceback,
                extra={"controller": self._plan.name},
            )
            self._has_shown_traceback.add(what)
            return None


def _owner_keys(child: Object, owner: Resource) -> Iterator[str]:
    """The server does not check that a reference could name anything."""
    if owner.namespaced and not child.namespace:
        return
    for reference in child.metadata.get("ownerReferences") or ():
        group, name = reference["apiVersion"].rpartition("/")[0], reference["name"]
        is_ours = reference.get("controller") and (group, reference["kind"]) == (owner.group, owner.kind)
        if is_ours and is_key(name) and "/" not in name:
            yield make_key(child.namespace if owner.namespaced else None, name)


def _storable(text: str) -> str:
    """Raises for a lone surrogate, which would otherwise fail the whole batch, again and again."""
    text.encode()
    return text


def _items(returned: Any) -> Iterable[Any]:
    if returned is None:
        return ()
    is_many = isinstance(returned, Iterable) and not isinstance(returned, str | Object)
    return returned if is_many else (returned,)


def _digest(fields: FieldSet, data: Json) -> str | None:
    """None if the fields cannot tell a change, so that every new version counts as one."""
    metadata = data["metadata"]
    if "generation" not in metadata and ("metadata", "generation") in fields.paths:
        return None
    # Short and salted, since the fields may be a Secret's.
    salted = _json.dumps([metadata.get("uid"), fields.project(data)], sort_keys=True)
    return blake2b(salted, digest_size=8).hexdigest()
