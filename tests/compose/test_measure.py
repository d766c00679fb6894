"""A round of the load test finds what is lost. These run its roles as processes, and need no Docker."""

import shutil

import pytest

from benchmarks.chaos.sabotage import SABOTAGES, Sabotage, copy_package
from benchmarks.load import measure, processes


def one_round(live_reads=False):
    load = measure.Load(objects=10, rate=10, seconds=1, sync_seconds=0.5, concurrency=16)
    with processes.Processes(concurrency=load.concurrency, live_reads=live_reads) as stack:
        return measure.measure(stack, load, workers=1)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(measure, "_PATIENCE", 3)


def test_a_sound_fleet_loses_nothing():
    measured = one_round(live_reads=True)
    assert (measured.changes, measured.lost, measured.overlapping) == (40, 0, 0)
    assert measured.requests_per_change > 1.5  # The server may not have counted the last one yet.


def test_a_queue_that_drops_changes_to_running_keys_is_caught(impatient, tmp_path, monkeypatch):
    copy_package(tmp_path)
    SABOTAGES["rerun"].apply(tmp_path)
    monkeypatch.chdir(tmp_path)  # where `python -m kuberq` looks first
    assert one_round().lost > 0


def test_a_loss_in_the_backlog_counts_although_a_later_change_covers_it(impatient, tmp_path, monkeypatch):
    files = shutil.copytree(processes._FILES, tmp_path / "compose")
    forgetful = {"    if not status_first:": "    if not status_first and widget.generation > 1:"}
    Sabotage("widgets.py", forgetful, faults=[], rule="").apply(files)
    monkeypatch.setattr(processes, "_FILES", files)
    assert one_round().lost >= 10
