"""Finalizers and the gone hook."""

import pytest

from kuberq import Requeue
from kuberq.errors import NotFound, OwnershipError
from tests.api.helpers import CONFIG_MAP, SECRET, WIDGET, config_map, manifest, recording, reread, widget

OURS, THEIRS, KOPFS = "example.com/cleanup", "example.org/theirs", "kopf.zalando.org/KopfFinalizerMarker"

live_or_kept = pytest.mark.parametrize("keep", [None, ["spec"]], ids=["live", "kept"])


def finalizing(cleanup=lambda obj, ctx: None, *, takes_over=(), only_if=None, **arguments):
    """A controller, and the lists of what it has synced and cleaned up."""
    (widgets, synced), cleaned = recording(**arguments), []

    @widgets.finalizer(OURS, takes_over=takes_over, only_if=only_if)
    def finalize(obj, ctx):
        cleaned.append(obj.name)
        return cleanup(obj, ctx)

    return widgets, synced, cleaned


def mourning(**arguments):
    (widgets, synced), gone = recording(**arguments), []
    widgets.on_gone(lambda obj, ctx: gone.append(obj))
    return widgets, synced, gone


def finalizers(sandbox, obj):
    return reread(sandbox, obj).metadata.get("finalizers", [])


@live_or_kept
def test_a_finalizer_is_added_before_the_first_sync_and_removed_after_the_cleanup(sandbox, run, keep):
    widgets, synced, cleaned = finalizing(keep=keep, changes="metadata.generation")
    run(widgets)
    obj = sandbox.create(widget())
    sandbox.settle()

    sandbox.delete(obj)
    sandbox.settle()

    assert [each.metadata["finalizers"] for each in synced] == [[OURS]]
    assert cleaned == ["w"]
    assert reread(sandbox, obj) is None


def test_a_finalizer_stays_while_the_cleanup_says_not_yet_or_fails(sandbox, run):
    def cleanup(obj, ctx):
        ctx.patch_status({"tries": len(cleaned)})
        if len(cleaned) == 2:
            raise OSError("the back end is down")
        return Requeue(after="1h") if len(cleaned) == 1 else None

    widgets, _, cleaned = finalizing(cleanup)
    widgets.tune(backoff_base="10m")
    obj = sandbox.create(widget())
    run(widgets)

    sandbox.delete(obj)
    for tries, wait in [(1, 0), (2, "1h")]:
        sandbox.advance(wait, allow_failures=True)
        assert (finalizers(sandbox, obj), reread(sandbox, obj).status) == ([OURS], {"tries": tries})
    sandbox.advance("1h", allow_failures=True)
    assert reread(sandbox, obj) is None


@live_or_kept
def test_a_finalizer_touches_only_its_own_entry_under_races(sandbox, proxy, run, keep):
    widgets, _, cleaned = finalizing(keep=keep)
    obj = sandbox.create(widget())

    def race(*entries):
        proxy.before("PATCH", lambda request: sandbox.patch(obj, {"metadata": {"finalizers": entries}}))

    race("example.org/first", THEIRS)
    run(widgets)
    assert finalizers(sandbox, obj) == ["example.org/first", THEIRS, OURS]

    race(THEIRS, OURS)
    sandbox.delete(obj)
    sandbox.settle()
    assert finalizers(sandbox, obj) == [THEIRS]
    assert cleaned == ["w"]


def test_a_finalizer_is_not_removed_from_a_namesake_that_replaced_the_object(sandbox, run):
    def replace(obj, ctx):
        sandbox.patch(obj, {"metadata": {"finalizers": None}})
        replacements.append(sandbox.create(widget("w", {"finalizers": [OURS]})))

    (widgets, _, _), replacements = finalizing(replace), []
    obj = sandbox.create(widget())
    run(widgets)

    sandbox.delete(obj)
    sandbox.settle()

    assert [reread(sandbox, obj)] == replacements


def test_a_finalizer_takes_over_an_older_one_even_during_deletion(sandbox, run):
    widgets, _, cleaned = finalizing(takes_over=KOPFS)
    living, dying = (sandbox.create(widget(name, {"finalizers": [KOPFS, THEIRS]})) for name in ("living", "dying"))
    sandbox.delete(dying)

    run(widgets)

    assert finalizers(sandbox, living) == [THEIRS, OURS]
    assert finalizers(sandbox, dying) == [THEIRS]
    assert cleaned == ["dying"]


def test_only_if_decides_which_objects_get_the_finalizer(sandbox, run):
    widgets, synced, cleaned = finalizing(only_if=lambda obj, ctx: obj.spec["enabled"])
    objects = [sandbox.create(widget(name, enabled=name == "on")) for name in ("on", "off")]
    run(widgets)
    assert [finalizers(sandbox, obj) for obj in objects] == [[OURS], []]
    assert len(synced) == 2

    for obj in objects:
        sandbox.delete(obj)
    sandbox.settle()
    assert (cleaned, sandbox.list(*WIDGET)) == (["on"], [])


@live_or_kept
def test_leaving_a_selector_or_filter_drops_the_finalizer_and_calls_no_hook(sandbox, run, keep):
    selection = {"labels": "tier=web", "fields": "spec.colour=red", "where": lambda obj: obj.spec["enabled"]}
    widgets, synced, cleaned = finalizing(keep=keep, **selection)
    widgets.on_gone(lambda obj, ctx: cleaned.append(obj.name))
    ways_out = [{"metadata": {"labels": None}}, {"spec": {"colour": "blue"}}, {"spec": {"enabled": False}}]
    metadata = {"labels": {"tier": "web"}, "finalizers": [THEIRS]}
    objects = [sandbox.create(widget(name, metadata, colour="red", enabled=True)) for name in "abc"]
    run(widgets)
    assert [finalizers(sandbox, obj) for obj in objects] == [[THEIRS, OURS]] * 3

    for obj, way_out in zip(objects, ways_out, strict=True):
        sandbox.patch(obj, way_out)
    sandbox.settle()

    assert [finalizers(sandbox, obj) for obj in objects] == [[THEIRS]] * 3
    assert (len(synced), cleaned) == (3, [])


def test_an_object_that_leaves_the_selector_while_being_deleted_is_still_cleaned_up(sandbox, run):
    widgets, _, cleaned = finalizing(labels="tier")
    obj = sandbox.create(widget("w", {"labels": {"tier": "web"}}))
    run(widgets)
    sandbox.stop()
    sandbox.delete(obj)
    sandbox.patch(obj, {"metadata": {"labels": None}})

    run(widgets)

    assert (cleaned, reread(sandbox, obj)) == (["w"], None)


@live_or_kept
def test_the_gone_hook_gets_the_identity_and_the_kept_fields(sandbox, run, keep):
    widgets, _, gone = mourning(keep=keep)
    obj = sandbox.create(widget(colour="red"))
    run(widgets)

    sandbox.delete(obj)
    sandbox.settle()

    assert [(each.kind, each.key, each.uid) for each in gone] == [("Widget", obj.key, obj.uid)]
    assert gone[0].spec == (obj.spec if keep else {})
    assert sandbox.state(obj.key).state == "idle"


@pytest.mark.parametrize("relists", [False, True], ids=["from the watch", "from a relist"])
def test_the_gone_hook_hears_of_missed_deletes_and_of_replaced_objects(sandbox, proxy, run, relists):
    widgets, synced, gone = mourning()
    objects = [sandbox.create(widget(name)) for name in ("deleted", "replaced")]
    run(widgets)
    sandbox.stop()
    for obj in objects:
        sandbox.delete(obj)
    replacement = sandbox.create(widget("replaced"))
    too_old = proxy.respond(lambda request: request.is_watch, 410, times=int(relists))

    run(widgets)

    assert too_old.hits == relists
    assert sorted(obj.uid for obj in gone) == sorted(obj.uid for obj in objects)
    assert synced[-1].uid == replacement.uid


def test_the_gone_hook_is_called_again_until_it_returns_none(sandbox, run):
    (widgets, _), attempts = recording(), []

    @widgets.on_gone
    def gone(obj, ctx):
        attempts.append(ctx.attempt)
        if len(attempts) == 1:
            raise OSError("the back end is down")
        return Requeue(after="1h") if len(attempts) == 2 else None

    obj = sandbox.create(widget())
    run(widgets)
    sandbox.delete(obj)
    sandbox.advance("3h")

    assert attempts == [1, 2, 1]


def test_the_gone_hook_cannot_write_to_what_is_gone_nor_give_it_children(sandbox, run):
    (widgets, _), checked = recording(), []

    @widgets.on_gone
    def gone(obj, ctx):
        with pytest.raises(NotFound):
            ctx.patch(obj, {"spec": {"size": 1}})
        with pytest.raises(OwnershipError, match="is gone"):
            ctx.apply(config_map())
        ctx.patch_status({"dropped": True})
        checked.append(ctx.delete(obj))

    obj = sandbox.create(widget())
    run(widgets)
    sandbox.delete(obj)
    sandbox.settle()

    assert checked == [False]


def test_a_finalizer_to_take_over_stays_on_an_object_that_is_not_selected(sandbox):
    older, cleaned = "kopf.zalando.org/KopfFinalizerMarker", []
    controller, _ = recording(CONFIG_MAP, labels="migrated")
    controller.owns(*SECRET)
    controller.finalizer("example.com/ours", takes_over=older)(lambda obj, ctx: cleaned.append(obj.name))
    for name in ("alive", "dying"):
        owner = sandbox.create(config_map(name, {"finalizers": [older]}))
        reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": owner.uid, "controller": True}
        sandbox.create(manifest(SECRET, name, {"ownerReferences": [reference]}))
    sandbox.delete(owner)
    sandbox.run(controller)
    sandbox.settle()
    assert sandbox.runs() >= 2
    assert ([obj.metadata["finalizers"] for obj in sandbox.list(*CONFIG_MAP)], cleaned) == ([[older], [older]], [])


def test_an_object_that_leaves_a_selector_and_is_deleted_at_once_gets_its_clean_up(sandbox, proxy):
    cleaned = []
    controller, _ = recording(CONFIG_MAP, labels="on")
    controller.finalizer("example.com/ours")(lambda obj, ctx: cleaned.append(obj.name))
    obj = sandbox.create(config_map("a", {"labels": {"on": ""}}))
    sandbox.run(controller, kubeconfig=proxy.kubeconfig)
    sandbox.settle()
    proxy.before("PATCH", lambda _: sandbox.delete(obj))
    sandbox.patch(obj, {"metadata": {"labels": None}})
    sandbox.settle()
    assert (reread(sandbox, obj), cleaned) == (None, ["a"])
