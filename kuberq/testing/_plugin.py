"""The pytest plugin."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kuberq import _sandbox

    from ._sandbox import Sandbox


@pytest.fixture(scope="session")
def _kuberq_servers() -> Iterator["_sandbox.Sandbox"]:
    from kuberq import _sandbox

    with _sandbox.Sandbox(audit=True) as servers:
        yield servers


@pytest.fixture
def sandbox(_kuberq_servers: "_sandbox.Sandbox") -> Iterator["Sandbox"]:
    """A real API server and an empty Redis, with a fresh namespace. It never touches your own cluster."""
    from ._sandbox import Sandbox

    sandbox = Sandbox(_kuberq_servers)
    try:
        yield sandbox
    finally:
        sandbox._close()
