from datetime import timedelta
from itertools import pairwise

import pytest

from kuberq import Requeue

HOUR = timedelta(hours=1)


@pytest.fixture
def hourly(sandbox, notes, add_note):
    """The times of the runs of a key that comes back every hour."""
    times = []

    @notes.sync
    def sync(note, ctx):
        times.append(ctx.now())
        return Requeue(after=HOUR)

    add_note()
    sandbox.run(notes)
    sandbox.settle()
    return times


def test_a_timer_does_not_fire_early(sandbox, hourly):
    sandbox.advance(HOUR * 0.9)
    assert len(hourly) == 1
    next_run = sandbox.state(f"{sandbox.namespace}/a").next_run
    assert abs(next_run - (hourly[0] + HOUR)) < timedelta(minutes=1)


def test_each_timer_on_the_way_fires_at_its_time(sandbox, hourly):
    sandbox.advance(HOUR * 24)
    assert [(later - earlier) // timedelta(minutes=10) for earlier, later in pairwise(hourly)] == [6] * 24


def test_time_that_passes_while_stopped_gives_one_late_run(sandbox, notes, hourly):
    sandbox.stop()
    sandbox.advance(HOUR * 5)
    sandbox.run(notes)
    sandbox.settle()
    assert [(time - hourly[0]) // HOUR for time in hourly] == [0, 5]


def test_a_timer_that_fires_by_itself_meanwhile_is_not_jumped_over(sandbox, notes, add_note):
    times = []

    @notes.sync
    def sync(note, ctx):
        times.append(ctx.now())
        return Requeue(after=0.02) if len(times) < 40 else None

    add_note()
    sandbox.run(notes)
    sandbox.advance(HOUR)
    assert len(times) == 40
    assert times[-1] - times[0] < HOUR / 2


def test_a_cron_resync_follows_the_clock(sandbox, notes, add_note):
    runs = []
    notes.sync(lambda note, ctx: runs.append((ctx.reason, ctx.now().hour)))
    notes.tune(resync="0 3 * * *")
    add_note()
    sandbox.run(notes)
    sandbox.advance(HOUR * 48)
    assert runs[1:] == [("resync", 3)] * 2


def test_writes_that_are_hours_apart_are_no_hot_loop(sandbox, notes, add_note, caplog):
    @notes.sync
    def stamp(note, ctx):
        ctx.patch(note, {"data": {"seen": ctx.now().isoformat()}})

    notes.tune(resync=HOUR)
    add_note()
    sandbox.run(notes)
    sandbox.advance(HOUR * 30.5)
    assert sandbox.runs() == 31
    assert [record.message for record in caplog.records if record.name.startswith("kuberq")] == []


def test_backoff_can_be_skipped(sandbox, notes, add_note):
    notes.sync(lambda note, ctx: 1 / 0)
    note = add_note()
    sandbox.run(notes, options={"notes.backoff-base": "10m", "notes.backoff-max": "2h"})
    sandbox.advance(timedelta(minutes=35), allow_failures=True)
    assert sandbox.state(note.key).failures == 3


def test_the_clock_does_not_go_back(sandbox):
    with pytest.raises(ValueError, match="forward"):
        sandbox.advance(-1)
