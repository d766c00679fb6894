"""A controller that uses the cache, retries, timers and parking, so that it needs most of the queue."""

from kuberq import Controller, PermanentError, Requeue

stamper = Controller("stamper", "v1", "ConfigMap", keep=["data"], status=False)
stamper.tune(resync="2s")

_runs = {}


@stamper.sync
def sync(config_map, ctx):
    if "broken" in config_map.get("data", {}):
        raise PermanentError("it is broken")
    _runs[config_map.key] = run = _runs.get(config_map.key, 0) + 1
    if run == 1:
        raise RuntimeError("the first run fails")
    if run == 2:
        return Requeue(after=0.05)
    ctx.patch(config_map, {"data": {"stamped": "yes"}})
    return None
