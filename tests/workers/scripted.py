"""Two controllers whose syncs do what their ConfigMap says, and keep a journal. See `rig.py`."""

import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from kuberq import Controller, PermanentError, Requeue

FOLDER = Path(os.environ["RIG_FOLDER"])


@dataclass
class Options:
    version: str = "v1"


def sync(config, ctx):
    def note(event):
        entry = {"event": event, "name": config.name, "pid": os.getpid(), "time": time.time(), "reason": ctx.reason}
        with (FOLDER / "journal").open("a") as journal:
            journal.write(json.dumps(entry | {"version": ctx.options.version}) + "\n")

    data = config.get("data", {})
    note("start")
    try:
        return act(data.get("do"), config, ctx)
    finally:
        note("end")


def act(action, config, ctx):
    if action in ("wait", "hang"):
        while not (FOLDER / "open").exists():
            (ctx.sleep if action == "wait" else time.sleep)(0.02)
    elif action == "exit":
        sys.exit(3)
    elif action == "refuse":
        raise PermanentError("it cannot work")
    elif action == "repeat":
        return Requeue(after=3600)
    elif action == "fight" and config["data"].get("winner") != ctx.options.version:
        ctx.patch(config, {"data": {"winner": ctx.options.version}})
    return None


alpha = Controller("alpha", "v1", "ConfigMap", options=Options)
beta = Controller("beta", "v1", "ConfigMap", labels="beta", options=Options)
alpha.sync(sync)
beta.sync(sync)
