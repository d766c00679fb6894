"""A controller whose sync only counts its calls, as the peers' jobs do."""

import atexit
import itertools

from kuberq import Context, Controller, Object

noop = Controller("noop", "v1", "Secret", keep=["data.expiration"], status=False)
_calls = itertools.count()


@noop.on_startup
def _report_at_exit(options: object) -> None:
    atexit.register(lambda: print(f"calls={next(_calls)}", flush=True))


@noop.sync
def _sync(secret: Object, ctx: Context) -> None:
    next(_calls)
