"""Keys and inbox jobs as the JSON that the pages show. Every string is plain text, which the templates escape."""

from datetime import UTC, datetime

from kuberq._json import Json
from kuberq._store import layout
from kuberq._store.browsing import Request
from kuberq._store.views import KeyView

_RQ_STATUS = {"running": "started", "parked": "failed"}
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_LONGEST_DESCRIPTION = 500


def row(item: KeyView | Request, now: float) -> Json:
    # rq-dashboard's scripts format these dates. We show ages by Redis's clock instead.
    dates = dict.fromkeys(("created_at", "enqueued_at", "started_at", "ended_at"), _instant(now))
    return dates | (_key_row(item, now) if isinstance(item, KeyView) else _request_row(item))


def _key_row(view: KeyView, now: float) -> Json:
    facts = {
        "Controller": view.controller,
        "Lane": view.lane,
        "Reason": f"{view.reason} ({view.cause})" if view.cause else view.reason,
        "Worker": view.worker,
        "Failures": view.failures,
        "Conflicts and lost leases": view.setbacks,
        "Waiting for": view.note,
    }
    return {
        "id": layout.job_id(view.controller, view.key),
        "description": view.key,
        "state": view.state,
        "status": _RQ_STATUS.get(view.state, view.state),
        "age": _duration(now - view.since) if view.since else "",
        "next_run": _next_run(view, now),
        "facts": [[name, str(value)] for name, value in facts.items() if value],
        "error": view.error,
        "traceback": view.traceback,
        "can_requeue": view.state != "queued" or view.lane == "background",
        "can_delete": view.state not in ("running", "idle"),
    }


def _request_row(request: Request) -> Json:
    return {
        "id": request.id,
        "description": request.description[:_LONGEST_DESCRIPTION],
        "state": "refused" if request.refusal else "queued",
        "status": "failed" if request.refusal else "queued",
        "age": "",
        "next_run": "never" if request.refusal else "once a scheduler has accepted it",
        "facts": [],
        "error": request.refusal,
        "traceback": None,
        "can_requeue": False,
        "can_delete": False,
    }


def _next_run(view: KeyView, now: float) -> str:
    if view.state == "queued":
        return "when a worker takes it"
    if view.state == "running":
        return "right after this one" if view.runs_again else "depends on this one"
    if view.due is None:
        return "on the next change"
    return f"in {_duration(view.due - now)}" if view.due >= now else f"overdue by {_duration(now - view.due)}"


def _duration(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _instant(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
