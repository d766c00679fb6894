"""A test's own access to the API server, as its admin."""

import builtins
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import yaml

from kuberq._api.object import Object
from kuberq._json import Json
from kuberq._kube import KubeClient
from kuberq._kube.media_types import APPLY_PATCH, MERGE_PATCH
from kuberq._model.declarations import Kind
from kuberq._model.selectors import LabelSelector, Selector
from kuberq._sync.reads import typed
from kuberq.errors import NotFound, UnknownKind

from ._leftovers import Leftovers

_NAMESPACE = ("v1", "Namespace")
_CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")


class Objects:
    """Where a method takes no namespace, or is given none, it means `self.namespace`."""

    def __init__(self, kube: KubeClient, audit_file: Path) -> None:
        self._kube = kube
        self._leftovers = Leftovers(kube, audit_file)
        self._written: builtins.list[Object] = []
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})

    def install_crds(self, *crds: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        """Install CRDs from files, folders or dicts, and wait until they are served. They stay for later tests."""
        for crd in (manifest for each in crds for manifest in _manifests(each)):
            if (crd.get("apiVersion"), crd.get("kind")) != _CRD:
                raise ValueError(f"install_crds was given a {crd.get('kind')}; use apply() for other kinds")
            self._leftovers.spared.add(self._path_of(crd))
            self.apply(crd)
            for version in crd["spec"]["versions"]:
                if version.get("served"):
                    self._await_kind((f"{crd['spec']['group']}/{version['name']}", crd["spec"]["names"]["kind"]))

    def create(self, manifest: Mapping[str, Any]) -> Object:
        named = Object(manifest)
        path = self._path((named.api_version, named.kind), named.namespace)
        return self._write("POST", path, body=manifest)

    def apply(self, manifest: Mapping[str, Any]) -> Object:
        """Create or update an object, by server-side apply."""
        query = {"fieldManager": "kuberq-testing", "force": "true"}
        return self._write("PATCH", self._path_of(manifest), query=query, body=manifest, content_type=APPLY_PATCH)

    def get(self, api_version: str, kind: str, name: str, *, namespace: str | None = None) -> Object | None:
        try:
            return Object(self._kube.request("GET", self._path((api_version, kind), namespace, name)))
        except NotFound:
            return None

    def list(
        self, api_version: str, kind: str, *, namespace: str | None = None, labels: Selector | None = None
    ) -> builtins.list[Object]:
        query = {"labelSelector": LabelSelector(labels).text}
        items = self._kube.request("GET", self._path((api_version, kind), namespace), query=query)["items"]
        return [Object(typed(item, (api_version, kind))) for item in items or ()]

    def patch(self, obj: Mapping[str, Any], patch: Mapping[str, Any], *, subresource: str | None = None) -> Object:
        """Send a JSON merge patch, whatever the object's version now is."""
        return self._write("PATCH", self._path_of(obj, subresource), body=patch, content_type=MERGE_PATCH)

    def delete(self, obj: Mapping[str, Any]) -> None:
        """No garbage collector runs here, so its children stay. A namespace is emptied and removed at once."""
        named = Object(obj)
        self._kube.request("DELETE", self._path_of(obj))
        if (named.api_version, named.kind) == _NAMESPACE:
            self._leftovers.remove(named.name)
            self._leftovers.finish_namespace(named.name)

    def events(self, obj: Object) -> builtins.list[Object]:
        """The Events about an object."""
        events = self.list("v1", "Event", namespace=obj.namespace or "default")
        return [event for event in events if event["involvedObject"].get("uid") == obj.uid]

    def _write(self, method: str, path: str, **request: Any) -> Object:
        written = Object(self._kube.request(method, path, **request))
        self._written.append(written)
        return written

    def _await_kind(self, kind: Kind) -> None:
        deadline = monotonic() + 60
        while True:
            self._kube.forget(kind[0])
            try:
                self.list(*kind)
                return
            except (UnknownKind, NotFound):
                if monotonic() > deadline:
                    raise
                sleep(0.02)

    def _path(self, kind: Kind, namespace: str | None, name: str | None = None, subresource: str | None = None) -> str:
        return self._kube.resource(*kind).path(namespace or self.namespace, name, subresource)

    def _path_of(self, obj: Mapping[str, Any], subresource: str | None = None) -> str:
        named = Object(obj)
        return self._path((named.api_version, named.kind), named.namespace, named.name, subresource)


def _manifests(source: str | os.PathLike[str] | Mapping[str, Any]) -> Iterator[Json]:
    if isinstance(source, Mapping):
        yield dict(source)
        return
    path = Path(source)
    files = sorted(path.glob("*.y*ml")) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{path} has no .yaml files; name the folder or file that holds the CRDs")
    for file in files:
        yield from filter(None, yaml.safe_load_all(file.read_bytes()))
