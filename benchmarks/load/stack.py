"""One private copy of the stack in compose.yaml."""

import json
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, Self

from benchmarks.load.checks import Sync, parse_journal
from benchmarks.load.images import base_images
from deploy.standins.commands import ROOT, SLOW, CommandError, require_engine, run, say, succeeds
from kuberq._usage import UsageError

COMPOSE_FILE = ROOT / "compose.yaml"
CONTROLLER = "widgets"
_PROBE = "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz', timeout=10)"


class ApiAccess(NamedTuple):
    server: str
    token: str
    ca: str


def compose_command() -> list[str]:
    for command in (["docker", "compose"], ["docker-compose"]):
        if succeeds(*command, "version"):
            return command
    raise UsageError("neither `docker compose` nor `docker-compose` works; install Docker Compose")


def wait_until(condition: Callable[[], object], what: str, timeout: float = 180) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise UsageError(f"waited {timeout:g} s in vain until {what}")
        time.sleep(0.2)


class Stack:
    """It has its own project name and free ports, and touches no container outside that project."""

    def __init__(self, *, concurrency: int, live_reads: bool, lease: float = 10) -> None:
        require_engine()
        self.project = f"kuberq-{secrets.token_hex(4)}"
        self.images = base_images()
        self.image = os.environ.get("KUBERQ_IMAGE") or "kuberq:local"
        variables = self.images | {
            "KUBERQ_IMAGE": self.image,
            "KUBERQ_CONCURRENCY": str(concurrency),
            "KUBERQ_SET": f"{CONTROLLER}.lease={lease:g}s",
            "WIDGETS_LIVE_READS": "1" if live_reads else "",
            "API_PORT": "",
            "DASHBOARD_PORT": "",
        }
        self.command = ["env", *(f"{name}={value}" for name, value in variables.items()), *compose_command()]

    def __enter__(self) -> Self:
        self.build()
        say(f"Starting the Compose project {self.project}")
        try:
            self.compose("up", "--detach")
            self.wait_until_ready("watcher", "scheduler", "worker")
        except BaseException:
            with suppress(CommandError):
                say(self.logs())
            self.remove()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()

    def build(self) -> None:
        if not os.environ.get("KUBERQ_IMAGE"):
            say(f"Building {self.image}")
            self.compose("build", "credentials", timeout=SLOW)

    def remove(self) -> None:
        # One at a time: Docker Engine 20.10 has hung for good when `down` killed many at once.
        for container in self.containers(stopped_too=True):
            run("docker", "rm", "--force", "--volumes", container)
        self.compose("down", "--volumes")

    def compose(self, *arguments: str, timeout: float = 300) -> str:
        project = ["--file", str(COMPOSE_FILE), "--project-name", self.project]
        return run(*self.command, *project, *arguments, timeout=timeout)

    def logs(self) -> str:
        return self.compose("logs", "--no-color", "--tail", "20")

    def containers(self, service: str | None = None, *, stopped_too: bool = False) -> list[str]:
        """Those of one service, or all: their short ids, which are also their host names."""
        labels = [f"project={self.project}", *([f"service={service}"] if service else [])]
        filters = [f"--filter=label=com.docker.compose.{label}" for label in labels]
        return run("docker", "ps", "--quiet", f"--all={stopped_too}", *filters).split()

    def inspect(self, container: str) -> Any:
        return json.loads(run("docker", "inspect", container))[0]

    def address(self, service: str, port: int) -> str:
        """Where the host reaches that port."""
        [binding] = self.inspect(self.containers(service)[0])["NetworkSettings"]["Ports"][f"{port}/tcp"]
        return f"{binding['HostIp']}:{binding['HostPort']}"

    def describe(self) -> str:
        engine = run("docker", "info", "--format", "Docker {{.ServerVersion}} on {{.NCPU}} {{.Architecture}} cores")
        return f"{engine.strip()}. Base images: {', '.join(f'`{image}`' for image in self.images.values())}."

    def api_access(self) -> ApiAccess:
        token = self.read("/credentials/tokens.csv").partition(",")[0]
        return ApiAccess(f"https://{self.address('kube-apiserver', 6443)}", token, self.read("/credentials/ca.crt"))

    def scale(self, workers: int) -> list[str]:
        """The workers, once exactly so many run and all are ready."""
        self.compose("up", "--detach", "--no-deps", "--no-recreate", "--scale", f"worker={workers}", "worker")
        self.wait_until_ready("worker")
        return self.containers("worker")

    def wait_until_ready(self, *services: str) -> None:
        for service in services:
            for container in self.containers(service, stopped_too=True):
                self._wait_until_ready(service, container)

    def kuberq(self, *arguments: str) -> str:
        return self._execute("kuberq", *arguments)

    def read(self, path: str) -> str:
        """A file in the stack's volumes."""
        return self._execute("cat", path)

    def syncs(self) -> list[Sync]:
        """Every sync so far. One that a worker's death cut short ends when its container did."""
        deaths = {}
        for worker in set(self.containers("worker", stopped_too=True)) - set(self.containers("worker")):
            deaths[worker] = datetime.fromisoformat(self.inspect(worker)["State"]["FinishedAt"]).timestamp()
        return parse_journal(self.read("/journal/syncs.jsonl"), deaths)

    def _execute(self, *command: str) -> str:
        return run("docker", "exec", self.containers("scheduler")[0], *command)

    def _wait_until_ready(self, service: str, container: str) -> None:
        def is_ready() -> bool:
            if succeeds("docker", "exec", container, "python", "-c", _PROBE):
                return True
            if not self.inspect(container)["State"]["Running"]:
                raise UsageError(f"a {service} exited:\n{self.compose('logs', '--no-color', service)}")
            return False

        wait_until(is_ready, f"the {service} in {container} is ready")
