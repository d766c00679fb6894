"""Status and conditions."""

from datetime import datetime, timedelta

import pytest

from kuberq import Controller, PermanentError, StillWaiting
from tests.api.helpers import CONFIG_MAP, GADGET, WIDGET, config_map, crd, manifest, reread, widget, writes

either_kind = pytest.mark.parametrize("kind", [WIDGET, GADGET], ids=["with the subresource", "without"])


@either_kind
def test_status_changes_go_out_as_one_write_and_none_removes_a_field(proxy, probe_of, kind):
    probe = probe_of(kind)

    def publish(obj, ctx):
        ctx.patch_status({"url": "a", "nested": {"keep": 1, "drop": 2}})
        ctx.patch_status({"count": 0})
        ctx.set_condition("Ready", True, reason="Published")

    def withdraw(obj, ctx):
        ctx.patch_status({"url": None, "nested": {"drop": None}, "never": None})
        ctx.remove_condition("Ready")

    probe(publish)
    assert probe.obj.status.keys() == {"url", "nested", "count", "conditions"}
    assert len(writes(proxy)) == 1

    probe(withdraw)
    assert probe.obj.status == {"nested": {"keep": 1}, "count": 0, "conditions": []}


@either_kind
def test_a_settled_controller_changes_nothing_and_wakes_nobody(sandbox, proxy, run, kind):
    things = Controller("things", *kind)
    things.owns(*CONFIG_MAP)
    things.tune(resync="1h")
    things.finalizer("example.com/cleanup")(lambda obj, ctx: None)

    @things.sync
    def sync(obj, ctx):
        ctx.apply(config_map(a="1"))
        ctx.patch_status({"url": "a", "observedGeneration": obj.generation})
        ctx.set_condition("Ready", True, reason="Published")

    obj = sandbox.create(manifest(kind, "w", spec={}))
    run(things)
    settled, child = reread(sandbox, obj), sandbox.get(*CONFIG_MAP, "child")
    runs, written = sandbox.runs(), len(writes(proxy))

    sandbox.advance("1h")

    assert sandbox.runs() == runs + 1
    assert (reread(sandbox, obj), reread(sandbox, child)) == (settled, child)
    assert [request.path.rpartition("/")[2] for request in writes(proxy)[written:]] == ["child"]
    assert settled.status["observedGeneration"] == settled.generation
    assert settled.status["conditions"][0]["observedGeneration"] == settled.generation
    # No bookkeeping: all that kuberq added is what the controller asked for.
    assert settled.metadata.keys() - obj.metadata.keys() == {"finalizers"}
    assert (child.labels, child.annotations) == ({}, {})


def test_a_conditions_transition_time_moves_only_with_its_status(sandbox, probe):
    theirs = {"type": "Theirs", "status": "True"}
    sandbox.patch(probe.obj, {"status": {"conditions": [theirs]}}, subresource="status")

    def after_an_hour(status, reason):
        sandbox.advance("1h")
        probe(lambda obj, ctx: ctx.set_condition("Ready", status, reason=reason, message="why"))
        others, ready = probe.obj.status["conditions"]
        assert others == theirs
        return ready

    first = after_an_hour(False, "Starting")
    assert after_an_hour(False, "Slow") == first | {"reason": "Slow"}
    assert (first["status"], first["message"], first["observedGeneration"]) == ("False", "why", 1)

    sandbox.patch(probe.obj, {"spec": {"size": 2}})
    last = after_an_hour(None, "Lost")
    assert (last["status"], last["observedGeneration"]) == ("Unknown", 2)
    began, ended = (datetime.fromisoformat(each["lastTransitionTime"]) for each in (first, last))
    assert ended - began >= timedelta(hours=2)


def test_a_bad_status_is_refused_where_it_is_given(probe):
    with pytest.raises(ValueError, match="CamelCase"):
        probe(lambda obj, ctx: ctx.set_condition("Ready", True, reason="all is well"))
    with pytest.raises(TypeError, match="True, False or None"):
        probe(lambda obj, ctx: ctx.set_condition("Ready", "False", reason="Failed"))
    with pytest.raises(TypeError, match="type set"):
        probe(lambda obj, ctx: ctx.patch_status({"names": {"a"}}))
    assert probe.obj.status == {}


def test_status_is_written_however_the_sync_ends(sandbox, run):
    errors = {"failed": OSError(), "parked": PermanentError("no"), "waiting": StillWaiting("soon", after="1h")}
    widgets = Controller("widgets", *WIDGET)
    widgets.tune(backoff_base="10m")

    @widgets.sync
    def sync(obj, ctx):
        ctx.patch_status({"phase": obj.name})
        raise errors[obj.name]

    for name in errors:
        sandbox.create(widget(name))
    run(widgets, allow_failures=True)

    assert {obj.status["phase"] for obj in sandbox.list(*WIDGET)} == errors.keys()


@pytest.mark.parametrize("patches_blindly", [False, True], ids=["alone", "after an unconditional patch"])
def test_status_never_claims_a_generation_that_the_sync_did_not_see(sandbox, probe, patches_blindly):
    def overtaken(obj, ctx):
        sandbox.patch(obj, {"spec": {"size": 2}})
        if patches_blindly:
            ctx.patch(obj, {"metadata": {"annotations": {"a": "b"}}}, if_unchanged=False)
        ctx.set_condition("Ready", True, reason="Published")

    probe(overtaken)

    assert probe.obj.status == {}
    assert bool(probe.obj.annotations) == patches_blindly


def test_a_syncs_own_writes_neither_conflict_with_each_other_nor_wake_it(sandbox, probe):
    def write_thrice(obj, ctx):
        ctx.patch(obj, {"spec": {"size": 1}}, if_unchanged=False)
        ctx.patch(obj, [{"op": "add", "path": "/spec/colour", "value": "red"}])
        ctx.patch_status({"done": True})

    before = sandbox.runs()
    probe(write_thrice)

    assert (probe.obj.spec, probe.obj.status) == ({"size": 1, "colour": "red"}, {"done": True})
    assert sandbox.runs() == before + 1


def test_status_follows_a_crd_that_gains_or_loses_the_subresource(sandbox, run):
    kind = (WIDGET[0], "Shifter")
    shifters = Controller("shifters", *kind)
    shifters.sync(lambda obj, ctx: ctx.patch_status({"size": obj.spec["size"]}))
    sandbox.install_crds(crd(*kind, status=False))
    obj = sandbox.create(manifest(kind, "s", spec={"size": 0}))
    run(shifters)

    for size, has_subresource in enumerate([True, False], start=1):
        sandbox.install_crds(crd(*kind, status=has_subresource))
        sandbox.patch(obj, {"spec": {"size": size}})
        sandbox.settle()
        assert reread(sandbox, obj).status == {"size": size}
