"""Any valid object works, and a Secret's data goes nowhere."""

import base64
import logging

from kubernetes import client

from kuberq import Controller, PermanentError
from tests.api.helpers import (
    CONFIG_MAP,
    GADGET,
    SECRET,
    WIDGET,
    config_map,
    everything_in,
    manifest,
    recording,
    reread,
    widget,
)

PASSWORD = "correct-horse-battery"
ENCODED = base64.b64encode(PASSWORD.encode()).decode()


def test_any_legal_name_is_synced_finalized_and_given_events(sandbox, run):
    role = ("rbac.authorization.k8s.io/v1", "Role")
    names = ["system:a:b", "with space", "ünï ☃", "a?b#c&d=e+f", "{x}*[y]\\\"'", "...", "-", "a\nb", "x" * 600]
    roles, cleaned = Controller("roles", *role), []
    roles.finalizer("example.com/cleanup")(lambda obj, ctx: cleaned.append(obj.name))
    roles.sync(lambda obj, ctx: ctx.event("Seen", ctx.key))
    objects = [sandbox.create(manifest(role, name)) for name in names]

    run(roles)
    for obj in objects:
        assert [event["message"] for event in sandbox.events(obj)] == [obj.key]
        sandbox.delete(obj)
    sandbox.settle()

    assert sorted(cleaned) == sorted(names)
    assert sandbox.list(*role) == []


def test_an_object_near_the_size_limit_is_kept_synced_and_copied(sandbox, run):
    widgets = Controller("widgets", *WIDGET, keep=["spec"])

    @widgets.sync
    def sync(obj, ctx):
        ctx.apply(config_map(text=obj.spec["text"][:-1]))
        ctx.patch_status({"length": len(obj.spec["text"])})

    text = "aé" * 349_000  # a ConfigMap holds 1 MiB
    obj = sandbox.create(widget("w" * 253, text=text, padding="x" * 400_000))  # and etcd 1.5 MiB
    run(widgets)

    assert reread(sandbox, obj).status == {"length": len(text)}
    assert sandbox.get(*CONFIG_MAP, "child")["data"]["text"] == text[:-1]


def test_fields_that_no_model_knows_arrive_and_survive(sandbox, run):
    nested = "bottom"
    for _ in range(300):
        nested = {"in": nested}
    odd = {"big": 2**63 - 1, "real": 0.1, "empty": [{}, [], ""], "": "nameless", "nul": "\0", "nested": nested}
    live, synced = recording(GADGET, "live")
    live.finalizer("example.com/cleanup")(lambda obj, ctx: None)
    kept = Controller("kept", *GADGET, keep=["odd"])
    kept.sync(lambda obj, ctx: ctx.patch_status({"odd": obj["odd"]}))
    obj = sandbox.create(manifest(GADGET, "g", odd=odd))

    run(live, kept)

    assert synced[0]["odd"] == reread(sandbox, obj)["odd"] == reread(sandbox, obj).status["odd"] == odd


def test_secret_data_reaches_no_log_event_traceback_or_redis(sandbox, run, caplog):
    caplog.set_level(logging.DEBUG, "kuberq")
    secrets = Controller("secrets", *SECRET, keep=["metadata.annotations", "type"], changes=["data"])
    secrets.tune(max_retries=0)
    secrets.index("broken")(lambda obj: obj["absent"])
    bad_patch = {"data": {"password": ["not text"]}}

    @secrets.sync
    def sync(obj, ctx):
        ctx.log.info("syncing %s", whole := ctx.get(*SECRET, obj.name))
        if obj.name == "patch":
            ctx.patch(obj, bad_patch)
        if obj.name == "apply":
            ctx.apply(manifest(SECRET, "copy", stringData={"password": [PASSWORD]}))
        if obj.name == "returned":
            return whole["data"]
        try:
            core = client.CoreV1Api(ctx.api_client)
            core.patch_namespaced_secret(obj.name, obj.namespace, bad_patch)
        except client.ApiException as error:
            raise PermanentError(f"cannot patch: {error}") from error

    last_applied = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": f'{{"data": "{ENCODED}"}}'}}
    names = ("patch", "apply", "returned", "official")
    objects = [sandbox.create(manifest(SECRET, name, last_applied, data={"password": ENCODED})) for name in names]
    run(secrets)

    assert [sandbox.state(obj.key).state for obj in objects] == ["parked"] * 4
    events = [dict(event) for obj in objects for event in sandbox.events(obj)]
    assert len(events) == 4
    for text in (caplog.text, repr(events), everything_in(sandbox.redis_url)):
        assert "withheld" in text
        assert PASSWORD not in text
        assert ENCODED not in text


def test_errors_about_a_kind_marked_sensitive_do_not_quote_it(sandbox, run):
    plain, marked = (Controller(name, *WIDGET) for name in ("plain", "marked"))
    marked.sensitive(*WIDGET)
    for controller in (plain, marked):
        controller.tune(max_retries=0)
        controller.sync(lambda obj, ctx: ctx.patch(obj, {"metadata": {"labels": {"a": f"{PASSWORD}!"}}}))
    obj = sandbox.create(widget())

    run(plain, marked)

    assert PASSWORD in sandbox.state(obj.key, controller="plain").error
    assert PASSWORD not in (error := sandbox.state(obj.key, controller="marked").error)
    assert "metadata.labels" in error
