"""The same roles and controller as compose.yaml's, as processes on a sandbox, for machines without Docker."""

import os
import platform
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from benchmarks.load.checks import Sync, parse_journal
from benchmarks.load.stack import COMPOSE_FILE, ApiAccess
from kuberq._kube import connect
from kuberq._kube.media_types import APPLY_PATCH
from kuberq._sandbox import Child, Sandbox

_FILES = COMPOSE_FILE.parent / "deploy/compose"
_CRD_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.load.example.com"


class Processes:
    def __init__(self, *, concurrency: int, live_reads: bool) -> None:
        self._concurrency, self._live_reads = concurrency, live_reads
        self._workers: list[Child] = []

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._cleanup = cleanup
            self._folder = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="kuberq-load-")))
            self._sandbox = self._cleanup.enter_context(Sandbox())
            self._environment = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")} | {
                "KUBERQ_REDIS_URL": self._sandbox.redis_url,
                "KUBERQ_KUBECONFIG": str(self._sandbox.kubeconfig),
                "KUBERQ_CONTROLLER": str(_FILES / "widgets.py"),
                "KUBERQ_CONCURRENCY": str(self._concurrency),
                "WIDGETS_LIVE_READS": "1" if self._live_reads else "",
                "WIDGETS_JOURNAL": str(self._folder / "syncs.jsonl"),
            }
            self._install_crd()
            self._start("watcher", until="now watching")
            self._start("scheduler", until="started")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    def describe(self) -> str:
        return f"Processes on a sandbox, on {os.cpu_count()} {platform.machine()} cores."

    def api_access(self) -> ApiAccess:
        cluster = self._sandbox.cluster
        return ApiAccess(cluster.server, cluster.token, cluster.ca_file.read_text())

    def scale(self, workers: int) -> None:
        while len(self._workers) > workers:
            self._workers.pop().stop()
        while len(self._workers) < workers:
            self._workers.append(self._start("worker", until="started as"))

    def kuberq(self, *arguments: str) -> str:
        return subprocess.check_output([sys.executable, "-m", "kuberq", *arguments], env=self._environment, text=True)

    def syncs(self) -> list[Sync]:
        return parse_journal(Path(self._environment["WIDGETS_JOURNAL"]).read_text(), {})

    def _install_crd(self) -> None:
        with closing(connect(str(self._sandbox.kubeconfig), None)) as kube:
            crd = (_FILES / "widgets-crd.yaml").read_bytes()
            query = {"fieldManager": "load"}
            kube.request("PATCH", _CRD_PATH, query=query, body=crd, content_type=APPLY_PATCH)

    def _start(self, role: str, *, until: str) -> Child:
        log = self._folder / f"{role}-{len(self._workers)}.log"
        child = self._cleanup.enter_context(
            Child([sys.executable, "-m", "kuberq", role], log=log, env=self._environment)
        )
        child.wait_for_output(until)
        return child
