"""The object that a run is about, as last seen."""

from kuberq import _json
from kuberq._json import Json
from kuberq._model.fields import FieldSet


class Subject:
    """A copy of what kuberq needs, so that a sync may do as it likes with the object that it is given."""

    __slots__ = (
        "_status",
        "exists",
        "finalizers",
        "generation",
        "kept",
        "name",
        "namespace",
        "uid",
        "version",
    )

    def __init__(self, data: Json, kept: FieldSet | None = None, *, exists: bool = True) -> None:
        """`kept` is given when `data` has only those fields."""
        metadata = data["metadata"]
        self.name: str = metadata["name"]
        self.namespace: str | None = metadata.get("namespace")
        self.uid: str = metadata.get("uid", "")
        self.version: str = metadata.get("resourceVersion", "")
        self.generation: int | None = metadata.get("generation")
        self.finalizers: tuple[str, ...] = tuple(metadata.get("finalizers") or ())
        self.kept = kept
        self.exists = exists
        self._status = _json.dumps(status) if (status := data.get("status")) else b"{}"

    def status(self) -> Json:
        status: Json = _json.loads(self._status)
        return status

    def reference(self, api_version: str, kind: str) -> Json:
        """Enough of the object to patch it, on condition that it has not changed."""
        metadata = {
            "name": self.name,
            "namespace": self.namespace,
            "uid": self.uid,
            "resourceVersion": self.version,
        }
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata}
