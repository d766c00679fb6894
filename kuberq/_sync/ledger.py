"""What a run has written. The queue uses it to skip the run's own events and to distrust stale caches."""

from kuberq._keys import make_key
from kuberq._model.declarations import Kind
from kuberq._model.plan import Plan, Source
from kuberq._store.queue import Write


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._writes: dict[tuple[str, str], Write] = {}
        self.summary: list[str] = []  # of the writes that changed something, for the log
        self.superseded: set[str] = set()  # versions of the run's object that only its own writes replaced

    def entries(self) -> list[Write]:
        return list(self._writes.values())

    def has_touched(self, watch: str, key: str) -> bool:
        return (watch, key) in self._writes

    def own_version(self, namespace: str | None, name: str, replaced: str, made: str) -> None:
        """A conditional write to the run's object took it from `replaced` to `made`, so no one else's is hidden."""
        self.superseded.add(replaced)
        if entry := self._entry(self._plan.primary, namespace, name):
            entry.setdefault("own", []).append(made)

    def made(self, kind: Kind, namespace: str | None, name: str, version: str) -> None:
        """The cache is behind until it has this version."""
        if entry := self._entry(self._plan.caches.get(kind), namespace, name):
            entry["made"] = version
            entry.pop("outdated", None)

    def outdated(self, kind: Kind, namespace: str | None, name: str, version: str | None) -> None:
        """The cache is behind until it has something newer than this version, or than any if it is unknown."""
        if entry := self._entry(self._plan.caches.get(kind), namespace, name):
            entry["outdated"] = version or "inf"

    def _entry(self, source: Source | None, namespace: str | None, name: str) -> Write | None:
        if source is None or (watch := source.watch_for(namespace)) is None:
            return None
        key = make_key(namespace, name)
        return self._writes.setdefault((watch, key), {"watch": watch, "key": key})
