"""The commands that run roles. They take the same flags, so that one set serves a whole deployment."""

import click

from kuberq._config.settings import Settings
from kuberq._runtime.process import run_roles
from kuberq._runtime.services import ROLES

from .flags import with_settings

_COMMON = (
    *("controller", "redis-url", "kubeconfig", "context", "namespace", "set", "api-qps"),
    *("health-port", "health-host", "log-level", "log-format"),
)
_WORKER = ("concurrency", "grace-period")


@click.command()
@with_settings(*_COMMON, *_WORKER, "private-redis", "dry-run")
def run(settings: Settings) -> None:
    """Run a watcher, a scheduler and a worker in one process.

    With no --redis-url, it starts a private Redis for itself.
    """
    run_roles(ROLES, settings)


@click.command()
@with_settings(*_COMMON)
def watcher(settings: Settings) -> None:
    """Turn changes in the cluster into keys in Redis. Further replicas stand by."""
    run_roles(["watcher"], settings)


@click.command()
@with_settings(*_COMMON)
def scheduler(settings: Settings) -> None:
    """Bring keys back when they are due or their worker has died.

    It serves every controller that uses this Redis, and needs neither their code nor the API server.
    """
    run_roles(["scheduler"], settings)


@click.command()
@with_settings(*_COMMON, *_WORKER)
def worker(settings: Settings) -> None:
    """Run sync functions. Start as many as the load needs."""
    run_roles(["worker"], settings)
