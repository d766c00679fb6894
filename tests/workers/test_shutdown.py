"""SIGTERM."""

import signal

from tests.support.proxy import TcpProxy
from tests.support.wait import wait_for


def test_running_syncs_finish_and_no_more_are_taken(rig):
    rig.add(*rig.create_many(5, "wait"))
    worker = rig.worker("--concurrency", 2)
    rig.wait_for_starts(2)
    worker.terminate()
    worker.wait_for_output("stopping, once 2 running syncs")
    rig.open_gate()

    assert worker.wait() == 0
    assert (rig.total("synced"), rig.counts().running, rig.counts().queued) == (2, 0, 3)
    assert rig.rq_workers() == []


def test_after_the_grace_period_a_sync_is_stopped_and_its_key_goes_back_with_no_failure(rig):
    rig.add(key := rig.create("a", "wait"), stuck := rig.create("stuck", "hang"))
    worker = rig.worker("--grace-period", "200ms")
    rig.wait_for_starts(2)
    worker.terminate()

    assert worker.wait() == 0
    assert (rig.state(key), rig.view(key).failures) == ("queued", 0)
    assert rig.state(stuck) == "running"  # it could not be stopped, so its lease has to run out


def test_keys_taken_but_not_yet_started_go_back_at_once(rig):
    with TcpProxy(rig.url) as proxy:
        worker = rig.worker(url=proxy.url)
        keys = rig.create_many(3)
        wait_for(rig.rq_workers)
        proxy.delay(2)
        rig.add(*keys)
        wait_for(lambda: rig.counts().running == 3)
        worker.terminate()  # while the reply that holds the keys is on its way
        wait_for(lambda: rig.counts().running == 0)
        proxy.delay(0)
        assert worker.wait() == 0
    assert (rig.starts(), rig.counts().queued, rig.total("lost")) == ([], 3, 0)


def test_a_second_signal_stops_it_at_once(rig):
    rig.add(rig.create("a", "hang"))
    worker = rig.worker("--grace-period", "1h")
    rig.wait_for_starts(1)
    wait_for(lambda: worker.terminate() or not worker.running)
    assert worker.returncode == 128 + signal.SIGTERM
