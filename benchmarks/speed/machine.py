"""What the figures were measured on, and with."""

import os
import platform
import re
import subprocess
from importlib.metadata import distributions, version
from pathlib import Path

from kuberq._sandbox import find_binary

_PEERS = {"rq": "RQ", "dramatiq": "Dramatiq", "kopf": "Kopf"}
_SERVERS = {"kube-apiserver": "Kubernetes", "etcd": "etcd", "redis-server": "Redis"}


def hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, {memory:.0f} GB, Linux {platform.release()}"


def versions(peers: Path) -> dict[str, str]:
    found = {"kuberq": version("kuberq"), "Python": platform.python_version()}
    for program, name in _SERVERS.items():
        banner = subprocess.run([find_binary(program), "--version"], capture_output=True, text=True).stdout
        match = re.search(r"\d+\.\d+\.\d+", banner)
        found[name] = match[0] if match else "unknown"
    installed = distributions(path=[str(folder) for folder in peers.glob("lib/python*/site-packages")])
    return found | {_PEERS[each.name]: each.version for each in installed if each.name in _PEERS}
