"""Runs an installed Deployment's container as a local process, since the sandbox has no nodes."""

import os
import re
import subprocess
import sys
from base64 import b64decode
from contextlib import ExitStack
from pathlib import Path

import urllib3

from kuberq._sandbox import Child, find_binary, free_port


def expand(text, variables):
    """As the kubelet does for commands, arguments and variables."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else variables.get(m[1], m[0]), text)


class Kubelet(ExitStack):
    """It changes only what a shared machine forces it to: ports, addresses, and where volumes are."""

    def __init__(self, cluster, api, namespace, folder):
        super().__init__()
        self._cluster, self._api, self._namespace, self._folder = cluster, api, namespace, folder
        self._core = f"/api/v1/namespaces/{namespace}"
        self._containers, self._variables = {}, {}
        self.ports = {"redis": free_port()}
        self.children = {}

    def start(self, part):
        deployment = self._api.get(f"/apis/apps/v1/namespaces/{self._namespace}/deployments/kuberq-{part}")
        pod = deployment["spec"]["template"]["spec"]
        [container] = pod["containers"]
        root, port = self._folder / part, self.ports.setdefault(part, free_port())
        root.mkdir()
        self._mount(pod, container, root)

        variables = {entry["name"]: self._localise(part, self._value(entry)) for entry in container["env"]}
        variables.setdefault("KUBERQ_HEALTH_HOST", "127.0.0.1")
        command = [self._localise(part, expand(word, variables)) for word in container["command"] + container["args"]]
        command += {
            "redis": ["--bind", "127.0.0.1", "--port", str(port)],
            "dashboard": ["--host=127.0.0.1", f"--port={port}"],
        }.get(part, [f"--health-port={port}"])
        path = [Path(sys.executable).parent, find_binary("redis-server").parent, os.defpath]
        variables |= {"PATH": os.pathsep.join(map(str, path)), "HOME": f"{root}/tmp", "TMPDIR": f"{root}/tmp"}
        if pod["automountServiceAccountToken"]:
            request = self._api.create(f"{self._core}/serviceaccounts/{pod['serviceAccountName']}/token", {"spec": {}})
            variables["KUBECONFIG"] = str(self._cluster.kubeconfig_for(token=request["status"]["token"]))

        self._containers[part], self._variables[part] = container, variables
        self.children[part] = child = Child(command, log=self._folder / f"{part}.log", env=variables, cwd=root)
        self.callback(child.stop, grace=0)
        return child

    def exec(self, part, command):
        """As `kubectl exec` would: with a started container's variables, files and account."""
        command = [self._localise(part, word) for word in command]
        return subprocess.run(
            command, env=self._variables[part], cwd=self._folder / part, capture_output=True, text=True, timeout=120
        )

    def passes(self, part, probe):
        assert self.children[part].running, self.children[part].tail()
        return self.status(part, self._containers[part][probe]["httpGet"]["path"]) == 200

    def status(self, part, path, host="127.0.0.1", **details):
        try:
            return urllib3.request("GET", f"http://{host}:{self.ports[part]}{path}", timeout=20, **details).status
        except urllib3.exceptions.HTTPError:
            return None

    def logs(self):
        return "\n".join(f"--- {part}\n{child.tail()}" for part, child in self.children.items())

    def secret(self, name):
        data = self._api.get(f"{self._core}/secrets/{name}")["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}

    def _localise(self, part, text):
        text = text.replace("/etc/kuberq/", f"{self._folder / part}/etc/kuberq/")
        return text.replace("//kuberq-redis:6379", f"//127.0.0.1:{self.ports['redis']}")

    def _value(self, entry):
        if "value" in entry:
            return entry["value"]
        source = entry["valueFrom"]["secretKeyRef"]
        return self.secret(source["name"])[source["key"]]

    def _mount(self, pod, container, root):
        volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
        for mount in container.get("volumeMounts", ()):
            folder, volume, files = root / mount["mountPath"].lstrip("/"), volumes[mount["name"]], {}
            if "secret" in volume:
                files = self.secret(volume["secret"]["secretName"])
            elif "configMap" in volume:
                files = self._api.get(f"{self._core}/configmaps/{volume['configMap']['name']}")["data"]
            folder.mkdir(parents=True)
            for name, text in files.items():
                (folder / name).write_text(text)
