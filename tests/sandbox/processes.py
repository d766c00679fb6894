"""What /proc says about processes that are not our own children."""

import os
from contextlib import suppress
from pathlib import Path


def living():
    """The pid, parent and process group of every process that has not ended."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            state, parent, group = Path("/proc", pid, "stat").read_text().rpartition(")")[2].split()[:3]
            if state not in "ZX":
                yield int(pid), int(parent), int(group)


def children_of(pid):
    return {child for child, parent, _ in living() if parent == pid}


def members_of(groups):
    return {pid for pid, _, group in living() if group in groups}
