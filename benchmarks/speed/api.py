"""The benchmark's own view of the API server, which shares no code with any contender."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

import orjson

from benchmarks.speed.bench import PATIENCE, wait_until
from benchmarks.speed.results import rate, require
from kuberq._sandbox import Child, Cluster

NAMESPACE = "kube-system"
SECRETS = f"/api/v1/namespaces/{NAMESPACE}/secrets"

_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_BURST = 50  # more than client-go lets through before its rate limit holds


def connect(cluster: Cluster) -> HTTPSConnection:
    tls = ssl.create_default_context(cafile=cluster.ca_file)
    return HTTPSConnection(urlsplit(cluster.server).netloc, timeout=PATIENCE, context=tls)


def request(cluster: Cluster, path: str, body: object = None, *, method: str = "GET", token: str | None = None) -> Any:
    """With a body, it is a POST."""
    headers = {"Authorization": f"Bearer {token or cluster.token}", "Content-Type": "application/json"}
    with closing(connect(cluster)) as connection:
        connection.request("POST" if body else method, path, orjson.dumps(body) if body else None, headers)
        response = connection.getresponse()
        answer = response.read()
    require(response.status < 300, f"{path} answered {response.status}: {answer[:300]!r}")
    return orjson.loads(answer)


def count_secrets(cluster: Cluster) -> int:
    page = request(cluster, f"{SECRETS}?limit=1")
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


class Observer:
    """When each Secret first had an event of one type, as a Unix time."""

    def __init__(self, event_type: str) -> None:
        self._event_type = event_type
        self.seen: dict[str, float] = {}

    def read(self, response: HTTPResponse) -> None:
        unfinished = b""
        with suppress(OSError, HTTPException):  # A broken watch shows as work that never ends.
            while chunk := response.read1(1 << 16):
                now = time.time()
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for event in map(orjson.loads, lines):
                    if event["type"] == self._event_type:
                        self.seen.setdefault(event["object"]["metadata"]["name"], now)

    def rate(self, total: int, window: float, *children: Child) -> float:
        """Events a second, until there have been `total` or `window` seconds have passed, start-up left out."""
        warm_up = min(_BURST, max(total // 4, 1))
        wait_until(lambda: len(self.seen) >= warm_up, "the work began", *children)
        end = time.monotonic() + window
        wait_until(lambda: len(self.seen) >= total or time.monotonic() > end, "the work was done", *children)
        progress = [(moment, done) for done, moment in enumerate(self.seen.copy().values(), 1)]
        if len(progress) < total:  # or a contender that stalled would keep the rate that it began with
            progress.append((time.time(), len(progress)))
        return rate(progress, warm_up=warm_up)


@contextmanager
def observe(cluster: Cluster, event_type: str) -> Iterator[Observer]:
    """Watches from now on, and only metadata, to take as little CPU as it can from what it observes."""
    version = request(cluster, f"{SECRETS}?limit=1")["metadata"]["resourceVersion"]
    headers = {"Authorization": f"Bearer {cluster.token}", "Accept": _METADATA_ONLY}
    with closing(connect(cluster)) as connection:
        connection.request("GET", f"{SECRETS}?watch=true&resourceVersion={version}", headers=headers)
        response = connection.getresponse()
        require(response.status == 200, f"the observer's watch was answered with {response.status}")
        observer = Observer(event_type)
        reader = threading.Thread(target=observer.read, args=(response,), daemon=True)
        reader.start()
        try:
            yield observer
        finally:
            with suppress(OSError):
                connection.sock.shutdown(socket.SHUT_RDWR)
            reader.join()
