"""An object that goes, when its controller has no hook or finalizer to call."""

import pytest

from kuberq import Controller, Links, Requeue
from kuberq._store.connection import parse_redis_url
from kuberq._store.layout import job_id, job_key
from tests.api.helpers import CONFIG_MAP, config_map, everything_in
from tests.support.wait import wait_for


def start(sandbox, sync):
    controller = Controller("plain", *CONFIG_MAP, keep="data")
    controller.sync(sync)
    sandbox.run(controller, namespaces=[sandbox.namespace])
    sandbox.settle()


def test_an_idle_key_needs_no_run_to_be_forgotten(sandbox):
    obj = sandbox.create(config_map("leaving"))
    start(sandbox, lambda obj, ctx: None)
    sandbox.delete(obj)
    sandbox.settle()
    assert sandbox.runs() == 1
    assert "leaving" not in everything_in(sandbox.redis_url)


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_delete_during_a_run_clears_what_that_run_leaves_unless_the_object_is_back(sandbox, comes_back):
    redis, seen = parse_redis_url(sandbox.redis_url).connect(), []

    def sync(obj, ctx):
        seen.append(obj["data"]["life"])
        ctx.set_links(["target"])
        if seen == ["first"]:
            job = job_key(job_id("plain", obj.key))
            sandbox.delete(obj)
            wait_for(lambda: redis.hexists(job, "departed"))
            if comes_back:
                sandbox.create(config_map("leaving", life="second"))
                wait_for(lambda: redis.hexists(job, "versions"))
        return Requeue(after="1h")

    key = sandbox.create(config_map("leaving", life="first")).key
    start(sandbox, sync)
    outcome = (seen, sandbox.state(key).state, Links("plain", redis).sources("target"))
    assert outcome == ((["first", "second"], "scheduled", [key]) if comes_back else (["first"], "idle", []))
    redis.close()
