from concurrent.futures import ThreadPoolExecutor

import pytest

from kuberq._sandbox import Child
from tests.sandbox.processes import members_of
from tests.support.wait import wait_for


@pytest.fixture
def shell(tmp_path):
    return lambda script: Child(["sh", "-c", script], log=tmp_path / "log")


def test_a_child_outlives_the_thread_that_started_it(shell, tmp_path):
    with ThreadPoolExecutor(1) as thread:
        child = thread.submit(shell, f"until [ -e '{tmp_path}/go' ]; do sleep 0.02; done").result()
    with child:
        (tmp_path / "go").touch()
        assert child.wait() == 0


def test_stop_ends_a_child_that_ignores_sigterm_and_all_that_it_started(shell):
    child = shell("trap '' TERM; sleep 600 & echo started; wait")
    child.wait_for_output("started")
    assert members_of({child.pid}) > {child.pid}
    child.stop(grace=0.05)
    wait_for(lambda: not members_of({child.pid}))


def test_a_paused_child_still_gets_to_shut_down_cleanly(shell):
    with shell("trap 'exit 7' TERM; echo started; while :; do sleep 0.02; done") as child:
        child.wait_for_output("started")
        child.pause()
    assert child.returncode == 7


def test_waiting_for_output_fails_as_soon_as_the_child_has_exited(shell):
    with shell("echo oops >&2; exit 3") as child, pytest.raises(ChildProcessError, match=r"(?s)with 3.*oops"):
        child.wait_for_output("never")
