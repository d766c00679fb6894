"""Kubernetes controllers on a Redis work queue.

The public API is this namespace, `kuberq.errors` and `kuberq.testing`. Everything else may change.
"""

from kuberq._api.context import Context
from kuberq._api.controller import Controller
from kuberq._api.links import Links
from kuberq._api.object import Object
from kuberq._api.results import LeaseLost, PermanentError, Requeue, StillWaiting
from kuberq._api.targets import ALL_KEYS, Indexed, Targets

__all__ = [
    "ALL_KEYS",
    "Context",
    "Controller",
    "Indexed",
    "LeaseLost",
    "Links",
    "Object",
    "PermanentError",
    "Requeue",
    "StillWaiting",
    "Targets",
]
