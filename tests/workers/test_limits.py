"""How many syncs run, whose, and for how long."""

from tests.support.wait import wait_for
from tests.workers.rig import no_op_keys


def test_a_worker_runs_16_syncs_at_once_and_leaves_the_other_keys_in_the_queue(rig):
    rig.add(*rig.create_many(20, "wait"))
    rig.worker()
    rig.wait_for_starts(16)
    assert (rig.counts().running, rig.counts().queued) == (16, 4)
    rig.open_gate()
    rig.settle()
    assert (len(rig.starts()), rig.most_at_once()) == (20, 16)


def test_max_concurrent_holds_across_workers(rig):
    for _ in range(2):
        rig.worker("--concurrency", 2, max_concurrent=3)
    rig.add(*rig.create_many(12, "wait"))
    assert len({start["pid"] for start in rig.wait_for_starts(3)}) == 2
    rig.beta.add(*no_op_keys(1))  # the one free slot is offered, and goes to the other controller
    wait_for(rig.beta.is_empty)
    assert rig.counts().running == 3
    rig.open_gate()
    rig.settle()
    assert rig.most_at_once() == 3


def test_controllers_take_turns_however_long_their_queues(rig):
    rig.add(*rig.create_many(12, prefix="a"))
    rig.beta.add(*rig.create_many(4, prefix="b", beta=""))
    rig.worker("--concurrency", 1)
    assert "".join(start["name"][0] for start in rig.wait_for_starts(16)) == "abababab" + "a" * 8


def test_a_controller_with_slow_syncs_leaves_slots_to_the_other(rig):
    rig.add(*rig.create_many(8, "wait"))
    rig.beta.add(*rig.create_many(8, "wait", prefix="b", beta=""))
    rig.worker("--concurrency", 4)
    rig.wait_for_starts(4)
    assert (rig.counts().running, rig.beta.counts().running) == (2, 2)


def test_a_paused_controller_keeps_its_keys_until_it_is_resumed(rig):
    rig.queue.pause("alpha")
    rig.add(key := rig.create("a"))
    rig.beta.add(*no_op_keys(1))
    rig.worker()
    wait_for(rig.beta.is_empty)
    assert rig.state(key) == "queued"
    rig.queue.resume("alpha")
    rig.wait_for_starts(1)


def test_a_pause_in_the_configuration_survives_a_wipe_and_a_resume(rig):
    rig.worker(paused="true")
    rig.redis.flushall()
    rig.queue.resume("alpha")
    rig.add(key := rig.create("a"))
    rig.beta.add(*no_op_keys(1))
    wait_for(rig.beta.is_empty)
    assert rig.state(key) == "queued"


def test_a_sync_keeps_its_lease_for_as_long_as_it_runs(rig):
    rig.scheduler()
    rig.add(rig.create("a", "wait"))
    rig.worker(lease="3s")
    [start] = rig.wait_for_starts(1)
    wait_for(lambda: rig.queue.now() > start["time"] + 4)
    rig.open_gate()
    rig.settle()
    assert (len(rig.starts()), rig.total("synced")) == (1, 1)


def test_a_sync_past_its_deadline_fails_with_its_stack_and_frees_its_slot(rig):
    rig.add(stuck := rig.create("stuck", "hang"), rig.create("next"))
    rig.worker("--concurrency", 1, deadline="3s", max_retries=0)
    rig.wait_for_starts(1, "next")

    view = rig.view(stuck)
    assert view.state == "parked"
    assert "deadline of 3s" in view.error
    assert "in act" in view.traceback

    rig.open_gate()
    wait_for(lambda: len(rig.journal()) == 4)
    rig.add(*no_op_keys(1))
    wait_for(lambda: rig.total("gone"))
    assert (rig.state(stuck), rig.total("synced")) == ("parked", 1)


def test_too_many_abandoned_threads_restart_the_process(rig):
    rig.scheduler()
    rig.add(*rig.create_many(5, "hang"))
    worker = rig.worker("--concurrency", 4, deadline="1s")
    worker.wait_for_output("restarting the process")
    rig.open_gate()
    wait_for(lambda: worker.output().count("started as") == 2, 60)
    rig.add(rig.create("after"))
    assert rig.wait_for_starts(1, "after")[0]["pid"] == worker.pid


def test_a_failing_sync_is_retried_until_max_retries_and_even_sys_exit_spares_the_worker(rig):
    rig.scheduler()
    rig.add(exits := rig.create("exits", "exit"), refuses := rig.create("refuses", "refuse"))
    rig.worker("--concurrency", 1, max_retries=2)
    wait_for(lambda: rig.counts().parked == 2, 60)
    assert [start["reason"] for start in rig.starts("exits")] == ["requested", "retry", "retry"]
    assert "SystemExit" in rig.view(exits).traceback
    assert len(rig.starts("refuses")) == 1
    assert "it cannot work" in rig.job(refuses).latest_result().exc_string


def test_edits_go_before_ten_thousand_start_up_keys_which_still_finish_under_a_flood(rig):
    rig.add(*no_op_keys(10_000), lane="background")
    rig.add(*rig.create_many(4, "wait"))
    rig.worker("--concurrency", 4)
    rig.wait_for_starts(4)
    assert rig.counts().background == 10_000

    floods = (no_op_keys(2000, f"edit-{n}-") for n in range(1000))

    def flood_until_they_finish():
        if (counts := rig.counts()).fresh < 4000:
            rig.add(*next(floods))
        return counts.background == 0

    flood_until_they_finish()
    rig.start("worker", "--concurrency", 128)
    wait_for(flood_until_they_finish, 150)


def test_a_fight_between_two_controllers_is_slowed_and_reported(rig):
    rig.create("prize", "fight", beta="")
    process = rig.start("run", "--set", "beta.version=v2")
    process.wait_for_output("slowed, since it writes run after run", 120)
    wait_for(lambda: rig.counts().scheduled or rig.beta.counts().scheduled)
