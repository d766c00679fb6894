"""Imports the official package without the quarter of a role's memory that it would take for two rare calls.

Its kubeconfig loader imports `ApiClient`, and with it pydantic, and `OAuth2Session`, and with it requests. It calls
them only to refresh an OIDC token or to hand out a client. It gets stand-ins that import the real ones when called.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_DEFERRED = {"kubernetes.client.api_client": "ApiClient", "requests_oauthlib": "OAuth2Session"}


def import_kubernetes() -> None:
    if "kubernetes" in sys.modules:
        return
    stand_ins = {name: _stand_in(name, attribute) for name, attribute in _DEFERRED.items() if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        client = import_module("kubernetes.client")
    finally:
        for name in stand_ins:
            del sys.modules[name]
    vars(client).pop("ApiClient", None)  # it remembers what it has looked up, and others must get the class


def _stand_in(module_name: str, attribute: str) -> ModuleType:
    def call(*arguments: Any, **keywords: Any) -> Any:
        return getattr(import_module(module_name), attribute)(*arguments, **keywords)

    module = ModuleType(module_name)
    setattr(module, attribute, call)
    return module
