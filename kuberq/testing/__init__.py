"""Test controllers against a real API server. Installing kuberq gives pytest the `sandbox` fixture."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._sandbox import KeyState, Sandbox

__all__ = ["KeyState", "Sandbox"]


def __getattr__(name: str) -> object:
    # pytest loads this package in every run, also in those that never use it.
    if name in __all__:
        from . import _sandbox

        return getattr(_sandbox, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
