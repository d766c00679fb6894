"""Imports the official package without pydantic, which would be a sixth of a role's memory.

Its kubeconfig loader imports `ApiClient`, and so pydantic, but calls it only to refresh an OIDC token or to hand out a
client. It gets a stand-in that imports the real one when called.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_HEAVY_MODULE = "kubernetes.client.api_client"


def import_kubernetes() -> None:
    if "kubernetes" in sys.modules:
        return
    stand_in = sys.modules[_HEAVY_MODULE] = ModuleType(_HEAVY_MODULE)
    vars(stand_in)["ApiClient"] = _api_client
    try:
        client = import_module("kubernetes.client")
    finally:
        del sys.modules[_HEAVY_MODULE]
    vars(client).pop("ApiClient", None)  # it remembers what it has looked up, and others must get the class


def _api_client(*arguments: Any, **keywords: Any) -> Any:
    return import_module(_HEAVY_MODULE).ApiClient(*arguments, **keywords)
