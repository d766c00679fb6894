"""Collects a run's changes to its object's status, and sends them as one write."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from kuberq import _json
from kuberq._json import Json
from kuberq.errors import Conflict, NotFound

from .subject import Subject

if TYPE_CHECKING:
    from .run import Run

_REASON = re.compile(r"[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?")
_LONGEST_MESSAGE = 32_768
_STATUSES = {True: "True", False: "False", None: "Unknown"}


class StatusChanges:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self._fields: set[str] = set()
        # Each takes a status and the generation that conditions are to name, and gives a merge patch.
        self._edits: list[Callable[[Json, int | None], Json]] = []

    def merge(self, patch: Mapping[str, Any]) -> None:
        self._run.check()
        plain = _json.loads(_json.dumps(patch))  # also a copy, and an error where the bad value was given
        if not isinstance(plain, dict):
            raise TypeError("patch_status takes a dict of the status fields to set")
        self._fields.update(plain)
        if (seen := self._run.subject.generation) is not None and plain.get("observedGeneration") == seen:
            self._edits.append(lambda status, generation: plain | {"observedGeneration": generation})
        else:
            self._edits.append(lambda status, generation: plain)

    def set_condition(self, type: str, status: bool | None, reason: str, message: str) -> None:
        if not isinstance(status, bool | None):
            raise TypeError(f"a condition's status is True, False or None (unknown), not {status!r}")
        if not _REASON.fullmatch(reason):
            raise ValueError(f"a condition's reason is one word in CamelCase, not {reason!r}")
        now = self._run.host.now().strftime("%Y-%m-%dT%H:%M:%SZ")
        wanted = {
            "type": type,
            "status": _STATUSES[status],
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
        }

        def edit(conditions: list[Json], generation: int | None) -> list[Json]:
            old = next((condition for condition in conditions if condition.get("type") == type), None)
            new: Json = {**(old or {}), **wanted}
            if not old or old.get("status") != new["status"] or not old.get("lastTransitionTime"):
                new["lastTransitionTime"] = now
            if generation is not None:
                new["observedGeneration"] = generation
            return [new if condition is old else condition for condition in conditions] if old else [*conditions, new]

        self._edit_conditions(edit)

    def remove_condition(self, type: str) -> None:
        self._edit_conditions(lambda conditions, _: [each for each in conditions if each.get("type") != type])

    def flush(self) -> None:
        run, kind = self._run, self._run.host.plan.primary.kind
        edits, self._edits = self._edits, []
        if not edits or not run.subject.exists or not self._complete_subject():
            return
        subject = run.subject
        if not (patch := _patch_for(subject.status(), edits, subject.generation)):
            return
        has_subresource = run.resource(kind).has_status
        if not has_subresource and subject.generation is not None:
            # This very write raises the generation. Naming the old one would make every sync write again.
            patch = _patch_for(subject.status(), edits, subject.generation + 1)
        try:
            run.writes.patch(
                subject.reference(*kind), {"status": patch}, subresource="status" if has_subresource else None
            )
        except NotFound:
            pass  # deleted meanwhile, unless its CRD has lost the subresource
        else:
            if has_subresource or run.subject.version != subject.version:
                return
        run.host.kube.forget(kind[0])
        if run.resource(kind).has_status != has_subresource:
            raise Conflict(f"the status subresource of {kind[1]} came or went", code=409)

    def _edit_conditions(self, edit: Callable[[list[Json], int | None], list[Json]]) -> None:
        def as_patch(status: Json, generation: int | None) -> Json:
            old = status.get("conditions") or []
            return {} if (new := edit(old, generation)) == old else {"conditions": new}

        self._run.check()
        self._fields.add("conditions")
        self._edits.append(as_patch)

    def _complete_subject(self) -> bool:
        """Read the object live if the cache lacks a status field that is to change. False if it is gone."""
        run, cached = self._run, self._run.subject
        if cached.kept is None or all(cached.kept.covers("status", field) for field in self._fields):
            return True
        data = run.reads.live(run.host.plan.primary.kind, cached.namespace, cached.name)
        if data is None:
            return False
        run.subject = Subject(data)
        if run.subject.version != cached.version:
            run.ledger.outdated(run.host.plan.primary.kind, cached.namespace, cached.name, cached.version)
            raise Conflict(f"{run.claim.key} changed during its sync", code=409)
        return True


def _patch_for(status: Json, edits: list[Callable[[Json, int | None], Json]], generation: int | None) -> Json:
    wanted = status
    for edit in edits:
        wanted = _merged(wanted, edit(wanted, generation))
    return _difference(status, wanted)


def _merged(value: Any, patch: Any) -> Any:
    """RFC 7386, without changing either argument."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(value) if isinstance(value, dict) else {}
    for name, change in patch.items():
        if change is None:
            merged.pop(name, None)
        else:
            merged[name] = _merged(merged.get(name), change)
    return merged


def _difference(old: Json, new: Json) -> Json:
    """The merge patch that turns `old` into `new`."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            if inner := _difference(old[name], value):
                patch[name] = inner
        elif name not in old or old[name] != value or isinstance(old[name], bool) != isinstance(value, bool):
            patch[name] = value
    return patch
