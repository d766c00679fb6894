"""The requests of one watch: a kind, in one namespace or all, under its selectors."""

from collections.abc import Iterator
from dataclasses import dataclass

from kuberq._json import Json
from kuberq._kube import Guard, KubeClient, WatchStream
from kuberq._kube.media_types import METADATA, METADATA_LIST
from kuberq._model.plan import Source
from kuberq.errors import Expired

_PAGE_SIZE = 500
_LIST_TIMEOUT = 60.0
_PROBE_SECONDS = 3  # the server sends a bookmark about 2 s before a watch ends


@dataclass(frozen=True)
class Endpoint:
    kube: KubeClient
    source: Source
    path: str
    sensitive: bool
    guard: Guard

    def pages(self) -> Iterator[tuple[list[Json], str]]:
        """Each page's objects, and the version of the whole list."""
        query = {"limit": str(_PAGE_SIZE)}
        while True:
            page = self._list(query, metadata_only=self.source.metadata_is_enough)
            yield page.pop("items", None) or [], page["metadata"]["resourceVersion"]
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def watch(self, version: str, *, seconds: int, idle_timeout: float) -> WatchStream:
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        return self.kube.watch(
            self.path,
            query=self._selectors() | query,
            accept=METADATA if self.source.metadata_is_enough else "application/json",
            idle_timeout=idle_timeout,
            sensitive=self.sensitive,
            guard=self.guard,
        )

    def is_ahead_of_server(self, version: str) -> bool:
        """Whether `version` is in the future, as after etcd was restored. A watch from there is just silent.

        A watch from the version before hears something from any server that has got this far, which spares
        a healthy restart from listing. Only further silence calls for a list of one object.
        """
        if not version.isdigit() or int(version) < 2:
            return False
        try:
            with self.watch(str(int(version) - 1), seconds=_PROBE_SECONDS, idle_timeout=30) as stream:
                while (events := stream.read(0.25)) is not None:
                    self.guard()
                    if events:
                        return False
        except Expired:
            return False
        return self.is_ahead_of_list(version)

    def is_ahead_of_list(self, version: str) -> bool:
        current = self._list({"limit": "1"}, metadata_only=True, selected=False)["metadata"]["resourceVersion"]
        return version.isdigit() and current.isdigit() and int(current) < int(version)

    def _list(self, query: dict[str, str], *, metadata_only: bool, selected: bool = True) -> Json:
        return self.kube.request(
            "GET",
            self.path,
            query=(self._selectors() if selected else {}) | query,
            accept=METADATA_LIST if metadata_only else "application/json",
            timeout=_LIST_TIMEOUT,
            sensitive=self.sensitive,
            guard=self.guard,
        )

    def _selectors(self) -> dict[str, str]:
        selectors = {"labelSelector": self.source.labels.text, "fieldSelector": self.source.fields.text}
        return {name: text for name, text in selectors.items() if text}
