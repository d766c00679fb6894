"""The load test's verdicts, on records that are written out here. These need no Docker."""

import json
import math
import re

import pytest

from benchmarks.load.checks import (
    Change,
    Sighting,
    Sync,
    latency,
    overlapping,
    parse_journal,
    percentile,
    throughput,
)
from benchmarks.load.measure import Load, Round
from benchmarks.load.report import markdown


def journal(*entries):
    return "".join(json.dumps({"key": "a", **entry}) + "\n" for entry in entries)


def test_every_sync_inside_a_longer_one_of_its_key_overlaps():
    long, first, second = Sync("a", "w1", 0, 10), Sync("a", "w2", 1, 2), Sync("a", "w2", 3, 4)
    assert overlapping([second, long, first]) == [first, second]


def test_syncs_of_different_keys_or_end_to_end_do_not_overlap():
    assert overlapping([Sync("a", "w1", 0, 2), Sync("b", "w2", 1, 3), Sync("a", "w2", 2, 4)]) == []


@pytest.mark.parametrize(("deaths", "overlaps"), [({"w1": 4}, 0), ({"w1": 6}, 1), ({}, 1)])
def test_an_unfinished_sync_runs_until_its_worker_dies(deaths, overlaps):
    text = journal(
        {"id": "1", "worker": "w1", "start": 1},
        {"id": "2", "worker": "w2", "start": 5},
        {"id": "2", "worker": "w2", "end": 7},
    )
    assert len(overlapping(parse_journal(text, deaths))) == overlaps


def test_a_half_written_journal_line_is_left_for_later():
    text = journal({"id": "1", "worker": "w1", "start": 1}) + '{"id": "1", "en'
    assert parse_journal(text, {}) == [Sync("a", "w1", 1, math.inf)]


def test_a_change_is_synced_by_the_first_status_that_covers_it():
    sightings = {"a": [Sighting(1, at=11), Sighting(3, at=14), Sighting(4, at=20)]}
    assert latency(Change("a", generation=2, at=10), sightings) == 4


@pytest.mark.parametrize("change", [Change("a", generation=2, at=10), Change("b", generation=1, at=10)])
def test_a_change_that_no_status_covers_is_lost(change):
    assert latency(change, {"a": [Sighting(1, at=11)]}) is None


def test_throughput_leaves_out_a_straggler():
    ends = [number / 40 for number in range(99)] + [60]
    assert throughput(Sync("a", "w1", 0, end) for end in ends) == pytest.approx(40)


def test_percentiles_are_by_nearest_rank():
    values = list(range(200, 0, -1))
    assert (percentile(values, 50), percentile(values, 99)) == (100, 198)


@pytest.mark.parametrize(("of_four", "verdict"), [(148, "3.70 times.*meets"), (140, "3.50 times.*MISSES")])
def test_the_report_says_whether_four_workers_scale(of_four, verdict):
    load = Load(objects=800, rate=20, seconds=10, sync_seconds=0.1, concurrency=4)
    rounds = [Round(1, 1000, 40, 0.1, 0.2, 2, 0, 0, 20), Round(4, 1000, of_four, 0.1, 0.2, 2, 0, 0, 20)]
    assert re.search(verdict, markdown(load, rounds, "Docker"))
    assert "With worker=" not in markdown(load, rounds, "")


def test_the_report_gives_no_verdict_on_a_short_backlog_and_owns_up_to_a_rate_not_reached():
    load = Load(objects=40, rate=2000, seconds=1, sync_seconds=0.1, concurrency=4)
    rounds = [Round(1, 2060, 40, 0.1, 0.2, 2, 0, 0, 1990), Round(4, 2060, 210, 0.1, 0.2, 2, 0, 0, 480)]
    assert markdown(load, rounds, "").split("\n\n")[2:] == [
        "With worker=4 the backlog was too short for Syncs/s to mean much; raise --objects.",
        "With worker=4 the generator managed only 480.0 changes a second.\n",
    ]
