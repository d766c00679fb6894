"""What wakes a key."""

from dataclasses import dataclass

from kuberq import ALL_KEYS, Controller, Indexed, Links
from tests.api.helpers import CONFIG_MAP, GADGET, WIDGET, ZONE, config_map, manifest, recording, widget, woken


def owned_by(owner, *, controller=True):
    reference = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
    return {"ownerReferences": [reference | {"controller": controller}]}


def test_a_childs_change_wakes_its_controlling_owner_old_and_new(sandbox, run):
    widgets, synced = recording()
    widgets.owns(*CONFIG_MAP)
    first, second = (sandbox.create(widget(name)) for name in "ab")
    run(widgets)
    synced.clear()

    sandbox.create(config_map("merely-owned", owned_by(first, controller=False)))
    sandbox.create(config_map("of-a-gadget", owned_by(sandbox.create(manifest(GADGET, "a")))))
    assert woken(sandbox, synced) == []
    child = sandbox.create(config_map("child", owned_by(first)))
    assert woken(sandbox, synced) == ["a"]
    sandbox.patch(child, {"metadata": owned_by(second)})
    assert woken(sandbox, synced) == ["a", "b"]
    sandbox.delete(child)
    assert woken(sandbox, synced) == ["b"]


def test_a_cluster_scoped_object_owns_children_in_any_namespace(sandbox, run):
    zones = Controller("zones", *ZONE)
    zones.owns(*CONFIG_MAP)

    @zones.sync
    def sync(zone, ctx):
        ctx.apply(config_map("child", {"namespace": sandbox.namespace}, key=ctx.key))
        ctx.patch_status({"ready": True})
        ctx.event("Published", "done")

    zone = sandbox.create(manifest(ZONE, "north"))
    run(zones, namespaces=())
    sandbox.delete(config_map())
    sandbox.settle()

    assert sandbox.get(*CONFIG_MAP, "child")["data"] == {"key": "north"}
    assert sandbox.get(*ZONE, "north").status == {"ready": True}
    assert [event["reason"] for event in sandbox.events(zone)] == ["Published"]


def test_a_mapping_wakes_named_keys_indexed_keys_or_all_keys(sandbox, run):
    widgets, synced = recording()
    widgets.index("colour")(lambda obj: obj.spec["colour"])

    @widgets.watches(*CONFIG_MAP, labels={"watched": "yes"})
    def mapping(obj):
        for field, value in obj["data"].items():
            yield {"key": f"{obj.namespace}/{value}", "colour": Indexed("colour", value), "all": ALL_KEYS}[field]

    def wakes(which, **data):
        sandbox.apply(config_map(which, {"labels": {"watched": "yes"}}, **data))
        return woken(sandbox, synced)

    long_colour = "blue" * 100
    for name, colour in {"a": "red", "b": "red", "c": long_colour}.items():
        sandbox.create(widget(name, colour=colour))
    run(widgets)
    synced.clear()

    assert wakes("by-name", key="a") == ["a"]
    assert wakes("by-name", key="b") == ["a", "b"]
    assert wakes("by-index", colour="red") == ["a", "b"]
    assert wakes("to-all", all="") == ["a", "b", "c"]
    sandbox.patch(widget("a"), {"spec": {"colour": long_colour}})
    assert woken(sandbox, synced) == ["a"]
    assert wakes("by-new-value", colour=long_colour) == ["a", "c"]
    sandbox.create(config_map("unlabelled", all=""))
    assert woken(sandbox, synced) == []


def test_where_picks_objects_and_changes_picks_events(sandbox, run):
    changes = ["metadata.generation", "metadata.annotations[example.com/poke]"]
    widgets, synced = recording(where=lambda obj: obj.spec["enabled"], changes=changes)
    on, off = (sandbox.create(widget(name, enabled=name == "on")) for name in ("on", "off"))
    run(widgets)
    assert woken(sandbox, synced) == ["on"]

    sandbox.patch(on, {"metadata": {"annotations": {"other": "1"}}})
    sandbox.patch(on, {"status": {"size": 1}}, subresource="status")
    sandbox.patch(off, {"spec": {"size": 1}})
    assert woken(sandbox, synced) == []

    for obj, change in [
        (on, {"spec": {"size": 1}}),
        (on, {"metadata": {"annotations": {"example.com/poke": "1"}}}),
        (off, {"spec": {"enabled": True}}),
    ]:
        sandbox.patch(obj, change)
        assert woken(sandbox, synced) == [obj.name]


def test_a_kind_without_generations_counts_every_change(sandbox, run):
    maps, synced = recording(CONFIG_MAP, changes="metadata.generation")
    obj = sandbox.create(config_map())
    run(maps)
    synced.clear()

    sandbox.patch(obj, {"data": {"a": "1"}})

    assert woken(sandbox, synced) == ["child"]


def test_typed_options_reach_selectors_watches_and_syncs(sandbox, run):
    @dataclass
    class Options:
        tier: str = "web"
        size: int = 1
        gadgets: bool = True

    widgets = Controller("widgets", *WIDGET, options=Options, labels=lambda options: {"tier": options.tier})
    widgets.sync(lambda obj, ctx: ctx.patch_status({"size": ctx.options.size}))
    widgets.watches("absent.test/v1", "Gadget", when=lambda options: options.gadgets)(lambda obj: ALL_KEYS)
    for tier in ("db", "web"):
        sandbox.create(widget(tier, {"labels": {"tier": tier}}))

    run(widgets, options={"widgets.tier": "db", "widgets.size": "3", "widgets.gadgets": "false"})

    assert [obj.status for obj in sandbox.list(*WIDGET)] == [{"size": 3}, {}]


def test_a_fault_in_a_filter_mapping_or_index_is_reported_and_stops_nothing_else(sandbox, run, caplog):
    widgets, synced = recording(where=lambda obj: obj.spec["enabled"])
    widgets.index("colour")(lambda obj: obj.spec["colour"])
    widgets.watches(*CONFIG_MAP)(lambda obj: obj["data"]["key"])
    sandbox.create(widget("bad-filter"))
    good = sandbox.create(widget("bad-index", enabled=True))
    run(widgets)
    assert woken(sandbox, synced) == ["bad-index"]

    sandbox.create(config_map("bad-mapping", other=""))
    sandbox.create(config_map("bad-key", key="a/b/c"))
    sandbox.create(config_map("good", key=good.key))

    assert woken(sandbox, synced) == ["bad-index"]
    errors = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    for name in ("bad-filter", "bad-index", "bad-mapping", "bad-key"):
        assert any(f"/{name}>" in error for error in errors)


def test_a_filter_that_starts_to_fail_does_not_drop_the_finalizer(sandbox, run):
    widgets, _ = recording(where=lambda obj: obj.spec["enabled"])
    widgets.finalizer("example.com/cleanup")(lambda obj, ctx: None)
    widgets.tune(max_retries=0)
    obj = sandbox.create(widget(enabled=True))
    run(widgets)

    sandbox.patch(obj, {"spec": {"enabled": None}})
    sandbox.settle()

    assert sandbox.state(obj.key).error == "KeyError: 'enabled'"
    assert sandbox.get(*WIDGET, "w").metadata["finalizers"] == ["example.com/cleanup"]


def test_links_are_read_both_ways_wake_their_followers_and_go_with_the_object(sandbox, run):
    widgets = Controller("widgets", *WIDGET)
    widgets.sync(lambda obj, ctx: ctx.set_links(obj.spec["zones"]))
    zones = Controller("zones", *ZONE)
    zones.follows("widgets", wake="target")
    zones.sync(lambda zone, ctx: ctx.patch_status({"widgets": ctx.links("widgets").sources(zone.name)}))
    gadgets, synced = recording(GADGET, "gadgets")
    gadgets.index("zone")(lambda gadget: gadget.name)
    south = "s" * 253
    gadgets.follows("widgets", wake="target", index="zone")
    for name in ("north", south):
        sandbox.create(manifest(ZONE, name))
        sandbox.create(manifest(GADGET, name))
    run(widgets, zones, gadgets)
    synced.clear()

    def members():
        return [zone.status["widgets"] for zone in sandbox.list(*ZONE)]

    obj = sandbox.create(widget(zones=["north"]))
    assert (woken(sandbox, synced), members()) == (["north"], [[obj.key], []])
    sandbox.patch(obj, {"spec": {"zones": [south]}})
    assert (woken(sandbox, synced), members()) == (["north", south], [[], [obj.key]])
    with Links("widgets", sandbox.redis_url) as links:
        assert links.targets(obj.key) == [south]
        sandbox.delete(obj)
        assert (woken(sandbox, synced), members()) == ([south], [[], []])
        assert links.targets(obj.key) == []
