"""Changes Widgets and watches for their status, over a client that shares no code with kuberq's."""

import json
import secrets
import ssl
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle, islice
from threading import Condition, Event, Thread
from typing import Any, Self

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.load.checks import Change, Sighting, latency
from benchmarks.load.processes import Processes
from benchmarks.load.stack import Stack
from kuberq._usage import UsageError

_GROUP = "load.example.com"
_WRITERS = 4


class Generator:
    """Owns `objects` Widgets in a new namespace, and records each change to them and each status."""

    def __init__(self, stack: Stack | Processes, *, objects: int, sync_seconds: float) -> None:
        self.changes: list[Change] = []
        self.sightings: dict[str, list[Sighting]] = defaultdict(list)
        self._namespace = f"load-{secrets.token_hex(4)}"
        self.keys = [f"{self._namespace}/widget-{number}" for number in range(objects)]
        self._path = f"/apis/{_GROUP}/v1/namespaces/{self._namespace}/widgets"
        self.sync_seconds = sync_seconds
        self._revisions = count()
        self._closed = Event()
        self._sighted = Condition()
        self._watch_error: Exception | None = None
        server, self._token, ca = stack.api_access()
        self._api = urllib3.connection_from_url(
            server,
            ssl_context=ssl.create_default_context(cadata=ca),
            maxsize=_WRITERS + 2,
            retries=False,
        )

    def __enter__(self) -> Self:
        self._request("POST", "/api/v1/namespaces", {"metadata": {"name": self._namespace}})
        version = self._request("GET", self._path).json()["metadata"]["resourceVersion"]
        Thread(target=self._watch, args=(version,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._closed.set()
        self._api.close()

    def change(self, key: str, *, status_first: bool = False) -> Change:
        """Create the Widget, or give it a new spec."""
        name = key.partition("/")[2]
        widget = {
            "apiVersion": f"{_GROUP}/v1",
            "kind": "Widget",
            "metadata": {"name": name},
            "spec": {"syncSeconds": self.sync_seconds, "statusFirst": status_first, "revision": next(self._revisions)},
        }
        sent = time.monotonic()
        path = f"{self._path}/{name}?fieldManager=generator"
        stored = self._request("PATCH", path, widget, "application/apply-patch+yaml").json()
        change = Change(key, stored["metadata"]["generation"], sent)
        self.changes.append(change)
        return change

    def change_all(self) -> list[Change]:
        with ThreadPoolExecutor(_WRITERS) as writers:
            return list(writers.map(self.change, self.keys))

    def change_steadily(self, rate: float, seconds: float, stop: Event | None = None) -> list[Change]:
        """Change the Widgets in turn, on a timetable that does not wait for syncs."""
        stop = stop or Event()
        began = time.monotonic()
        with ThreadPoolExecutor(_WRITERS) as writers:
            writes = []
            for number, key in enumerate(islice(cycle(self.keys), max(1, round(rate * seconds)))):
                if stop.wait(began + number / rate - time.monotonic()):
                    break
                writes.append(writers.submit(self.change, key))
            return [write.result() for write in writes]

    def change_during_sync(self, key: str, patience: float) -> None:
        """Change a Widget, and again once its status shows that the sync has begun."""
        first = self.change(key, status_first=True)
        with self._sighted:
            began = self._sighted.wait_for(lambda: latency(first, self.sightings) is not None, patience)
        if began:
            self.change(key, status_first=True)

    @contextmanager
    def changing(self, rate: float, at_most_seconds: float = 300) -> Iterator[None]:
        """Change steadily in the background until the block ends."""
        stop = Event()
        with ThreadPoolExecutor(1) as background:
            changes = background.submit(self.change_steadily, rate, at_most_seconds, stop)
            try:
                yield
            finally:
                stop.set()
            changes.result()

    def lost(self, patience: float) -> list[Change]:
        """Wait for every change to be synced. Those left after `patience` s without progress are lost."""
        waiting = self._unsynced(self.changes)
        deadline = time.monotonic() + patience
        while waiting and time.monotonic() < deadline:
            time.sleep(0.2)
            before, waiting = len(waiting), self._unsynced(waiting)
            if len(waiting) < before:
                deadline = time.monotonic() + patience
        return waiting

    def requests_by_others(self) -> int:
        """The API server's own count of requests for Widgets and Events, but for watches and our changes."""
        lines = self._request("GET", "/metrics").data.decode().splitlines()
        counters = "\n".join(line for line in lines if line.startswith("apiserver_request_total{"))
        samples = [sample for family in text_string_to_metric_families(counters) for sample in family.samples]
        total = sum(
            sample.value
            for sample in samples
            if sample.labels["resource"] in ("widgets", "events") and sample.labels["verb"] != "WATCH"
        )
        return int(total) - len(self.changes)

    def _unsynced(self, changes: Iterable[Change]) -> list[Change]:
        if self._watch_error:
            raise UsageError(f"the generator's watch failed, so it cannot judge: {self._watch_error}")
        return [change for change in changes if latency(change, self.sightings) is None]

    def _watch(self, version: str) -> None:
        try:
            while not self._closed.is_set():
                path = f"{self._path}?watch=1&allowWatchBookmarks=1&timeoutSeconds=30&resourceVersion={version}"
                for line in self._request("GET", path, stream=True):
                    version = self._note(json.loads(line))
        except Exception as error:
            self._watch_error = error

    def _note(self, event: Any) -> str:
        widget = event["object"]
        if event["type"] == "ERROR":
            raise UsageError(widget["message"])
        if observed := widget.get("status", {}).get("observedGeneration"):
            key = f"{self._namespace}/{widget['metadata']['name']}"
            with self._sighted:
                self.sightings[key].append(Sighting(observed, time.monotonic()))
                self._sighted.notify_all()
        return str(widget["metadata"]["resourceVersion"])

    def _request(
        self,
        method: str,
        path: str,
        body: object = None,
        content_type: str = "application/json",
        *,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        try:
            response = self._api.request(
                method,
                path,
                body=None if body is None else json.dumps(body),
                headers={"Authorization": f"Bearer {self._token}", "Content-Type": content_type},
                timeout=60,
                preload_content=not stream,
            )
        except urllib3.exceptions.HTTPError as error:
            raise UsageError(f"the stack's API server did not answer {method} {path}: {error}") from error
        if response.status >= 400:
            raise UsageError(f"{method} {path} was answered with {response.status}: {response.data.decode()}")
        return response
