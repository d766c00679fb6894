"""The chart, through the real Helm."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from kuberq._sandbox import find_binary

CHART = Path(__file__).parents[2] / "deploy/helm/kuberq"
SIGNING = {
    "keyFiles": {"service-account-tokens": "signing"},
    "options": {"service-account-tokens": {"signing-key-file": "/etc/kuberq/keys/service-account-tokens/sa.key"}},
}


class Refused(Exception):
    pass


def helm(*arguments, values):
    """Only a --kubeconfig among the arguments lets it reach a cluster."""
    with TemporaryDirectory() as home:
        ours = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "XDG_"))}
        done = subprocess.run(
            [find_binary("helm"), *map(str, arguments), "--values=-"],
            input=yaml.safe_dump({"image": "kuberq:test", **values}),
            env=ours | {"HOME": home},
            capture_output=True,
            text=True,
            timeout=150,
        )
    if done.returncode:
        raise Refused(done.stderr)
    return done.stdout


def render(*, namespace="operators", **values):
    """The objects, by "Kind/name" or, outside the release's namespace, "Kind/name/namespace"."""
    text = helm("template", "kuberq", CHART, "--namespace", namespace, values=values)
    objects = {}
    for obj in filter(None, yaml.safe_load_all(text)):
        place = obj["metadata"].get("namespace", namespace)
        key = f"{obj['kind']}/{obj['metadata']['name']}" + (f"/{place}" if place != namespace else "")
        assert objects.setdefault(key, obj) is obj, f"{key} comes twice"
    return objects


def install(cluster, namespace, **values):
    """Or upgrade."""
    where = ("--kubeconfig", cluster.kubeconfig, "--namespace", namespace)
    return helm("upgrade", "--install", "kuberq", CHART, *where, values=values)


def pod(objects, name):
    return objects[f"Deployment/kuberq-{name}"]["spec"]["template"]["spec"]


def container(objects, name):
    [only] = pod(objects, name)["containers"]
    return only
