"""Random operations on the real queue and on a model of it, which must agree after every one."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from kuberq._store import views
from kuberq._store.policy import Backoff, Policy
from tests.queue.bench import HOUR, Bench

KEYS = ["a", "b", "ns/c", "ns/d_e", "ns/é f", "g"]
BACKOFF = 3  # the model's times are whole hours, so the test's own duration never matters
OUTCOMES = ["synced", "gone", "waiting", "conflict", "failed", "parked", "released"]


@dataclass
class Key:
    state: str = "idle"
    lane: str | None = None
    timer: int | None = None  # hours from now; that of a queued key only moves it to the fresh lane
    again: str | None = None
    failures: int = 0

    def enter(self, state, *, lane=None, timer=None):
        self.state, self.lane, self.timer, self.again = state, lane, timer, None

    def unpark(self):
        if self.state == "parked":
            self.failures = 0

    def add(self, lane):
        self.unpark()
        if self.state == "running":
            self.again = better(self.again, lane)
        else:
            self.enter("queued", lane=better(self.lane, lane), timer=self.timer)

    def add_after(self, hours):
        self.unpark()
        if self.state in ("running", "queued"):
            self.timer = earliest(self.timer, hours)
        else:
            self.enter("scheduled", timer=earliest(self.timer, hours))

    def finish(self, outcome, after=None):
        if outcome == "released":
            self.enter("queued", lane=better(self.lane, self.again))
            return
        if outcome in ("synced", "gone"):
            self.failures = 0
        self.failures += outcome in ("failed", "parked")
        if outcome in ("conflict", "failed", "lost"):
            after = BACKOFF
        timer = None if outcome == "gone" else earliest(self.timer, after)
        if outcome == "parked" and (self.again or timer is not None):
            self.failures = 0
        if self.again or timer == 0:
            self.enter("queued", lane=self.again or "fresh", timer=timer)
        elif timer:
            self.enter("scheduled", timer=timer)
        else:
            self.enter("parked" if outcome == "parked" else "idle")


def better(*lanes):
    return "fresh" if "fresh" in lanes else "background"


def earliest(*timers):
    return min((timer for timer in timers if timer is not None), default=None)


class Trial:
    """Each `do_` method applies one operation to both sides."""

    def __init__(self, redis, seed):
        self.bench = Bench(redis, policy=Policy(Backoff(BACKOFF * HOUR, BACKOFF * HOUR), lease=HOUR))
        self.random = random.Random(seed)
        self.keys = {name: Key() for name in KEYS}
        self.held, self.expired, self.over = [], [], []
        self.turns = 0

    def do_add(self):
        name, lane = self.random.choice(KEYS), self.random.choice(["fresh", "background"])
        self.bench.add(name, lane=lane)
        self.keys[name].add(lane)

    def do_add_after(self):
        name, hours = self.random.choice(KEYS), self.random.randint(1, 5)
        self.bench.add_after(hours * HOUR, name)
        self.keys[name].add_after(hours)

    def do_claim(self):
        slots = self.random.randint(1, 3)
        waiting = sum(key.state == "queued" for key in self.keys.values())
        claims = self.bench.claim(slots)
        assert len(claims) == min(slots, waiting)
        for claim in claims:
            self.turns += 1
            key, lanes = self.keys[claim.key], {key.lane for key in self.keys.values() if key.state == "queued"}
            turn = "background" if self.turns % 5 == 0 else "fresh"
            assert (key.state, key.failures) == ("queued", claim.failures)
            assert key.lane == turn or turn not in lanes
            key.enter("running", lane=key.lane)
        self.held += claims

    def do_finish(self):
        if claim := self.take_from(self.held):
            outcome = self.random.choice(OUTCOMES)
            after = self.random.choice({"synced": [None, 0, 2, 4], "waiting": [0, 1]}.get(outcome, [None]))
            details = {} if after is None else {"after": after * HOUR}
            assert self.bench.renew(claim)
            assert self.bench.finish(claim, outcome, **details) == "done"
            self.keys[claim.key].finish(outcome, after)
            self.over.append(claim)

    def do_expire(self):
        if claim := self.take_from(self.held):
            self.bench.expire(claim)
            self.expired.append(claim)

    def do_finish_late(self):
        if late := self.expired + self.over[-5:]:
            claim = self.random.choice(late)
            assert not self.bench.renew(claim)
            assert self.bench.finish(claim, "parked") == "lost"

    def do_tick(self):
        hours = self.random.randint(0, 2)
        tick = self.bench.skip(hours * HOUR)
        for key in self.keys.values():
            if key.state in ("scheduled", "queued") and key.timer is not None:
                key.timer -= hours
                if key.timer <= 0:
                    key.enter("queued", lane="fresh")
        assert sorted(key for _, key, _ in tick.recovered) == sorted(claim.key for claim in self.expired)
        while claim := self.take_from(self.expired):
            self.keys[claim.key].finish("lost")
            self.over.append(claim)

    def do_drop(self):
        name = self.random.choice(KEYS)
        only = self.random.choice([None, None, "queued", "scheduled", "parked"])
        drops = self.keys[name].state in ([only] if only else ["queued", "scheduled", "parked"])
        assert self.bench.queue.drop("things", [name], only) == drops
        if drops:
            self.keys[name] = Key()

    def do_sweep(self):
        assert self.bench.sweep() == []

    def take_from(self, claims):
        return claims.pop(self.random.randrange(len(claims))) if claims else None

    def compare(self):
        now = self.bench.queue.now()
        for view in views.view_keys(self.bench.redis, "things", KEYS):
            key = self.keys[view.key]
            timer = view.due and round((view.due - now) / HOUR)
            assert (view.state, view.lane, view.runs_again) == (key.state, key.lane, bool(key.again)), view.key
            assert (view.failures, timer) == (key.failures, key.timer if key.state == "scheduled" else None), view.key
        expected = Counter(key.lane if key.state == "queued" else key.state for key in self.keys.values())
        counts, places = self.bench.counts(), ("fresh", "background", "running", "scheduled", "parked")
        assert {place: getattr(counts, place) for place in places} == {place: expected[place] for place in places}


WEIGHTS = {
    "add": 8,
    "add_after": 3,
    "claim": 4,
    "finish": 7,
    "expire": 1,
    "finish_late": 1,
    "tick": 2,
    "drop": 2,
    "sweep": 2,
}


@pytest.mark.parametrize("seed", range(8))
def test_the_queue_behaves_like_its_model(redis, seed):
    trial = Trial(redis, seed)
    for operation in trial.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=700):
        getattr(trial, f"do_{operation}")()
        trial.compare()
    assert all(trial.bench.total(outcome) for outcome in {*OUTCOMES, "lost"} - {"released"})
