"""Two controllers that record their runs: `live` reads its objects, and `kept` gets them from Redis.

They work on through a lost lease, as a careless controller would, so that their finish comes late.
An object's `spec.style` says what else its sync does:

    bare     nothing, so no later run can make up for a lost event
    signed   signs its result, as the next two do
    status   copies `spec.value` to its status
    child    copies it to a ConfigMap, which a finalizer removes
    timer    asks to run again at `spec.due`
"""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from benchmarks.chaos import signatures
from benchmarks.chaos.journal import Journal
from kuberq import Context, Controller, Object, Requeue

live = Controller("live", "chaos.example.com/v1", "Live")
live.owns("v1", "ConfigMap")
kept = Controller("kept", "chaos.example.com/v1", "Kept", keep=["spec", "status"])


@live.on_startup
@kept.on_startup
def open_journal(options: None) -> Iterator[Journal]:
    with closing(Journal(Path(os.environ["CHAOS_JOURNAL"]))) as journal:
        yield journal


@live.sync
@kept.sync
def sync(obj: Object, ctx: Context) -> Requeue | None:
    started, run, spec = time.monotonic(), uuid4().hex, obj.spec
    signature = None if spec["style"] in ("bare", "timer") else signatures.of_run(started)
    lease_ends = ctx._run.valid_until
    ctx.check_lease()
    ctx.state.write(
        "start",
        at=started,
        run=run,
        pid=os.getpid(),
        key=f"{obj['kind'].lower()} {ctx.key}",
        value=spec["value"],
        lease_ends=lease_ends,
        signature=signature,
    )
    completed = False
    try:
        time.sleep(spec["work"])
        if spec["style"] == "status":
            ctx.patch_status({"value": spec["value"]})
        elif spec["style"] == "child":
            ctx.apply(_child(obj) | {"data": {"value": spec["value"]}})
        completed = True
    finally:
        ctx.state.write("end", run=run, completed=completed)
    if signature is not None:
        return Requeue(at=signatures.to_time(signature))
    if spec["style"] == "timer" and started < spec["due"]:
        return Requeue(after=max(spec["due"] - time.monotonic(), 0))
    return None


@live.finalizer("chaos.example.com/child", only_if=lambda obj, ctx: obj.spec["style"] == "child")
def remove_child(obj: Object, ctx: Context) -> None:
    ctx.delete(_child(obj), if_unchanged=False)


def _child(obj: Object) -> dict[str, object]:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": obj.metadata["uid"]}}
