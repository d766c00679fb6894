"""The arithmetic and verdicts of `make bench`. Nothing here is timed."""

import pytest

from benchmarks.speed.backlog import passes_power_of_two
from benchmarks.speed.results import BenchmarkFailed, Line, Target, rate, table


def line(ours, *targets, **peers):
    return Line("Work", "/s", ours, peers, targets)


def test_a_ratio_is_of_medians_so_one_odd_run_does_not_decide_it():
    target = Target("at least", 3, "peer")
    assert line([1, 30, 900], target, peer=[1, 10, 11]).judged(target) == 3


@pytest.mark.parametrize(
    ("comparison", "verdicts"),
    [
        ("at least", [False, True, True]),
        ("over", [False, False, True]),
        ("at most", [True, True, False]),
        ("under", [True, False, False]),
    ],
)
def test_each_comparison_below_at_and_above_its_bound(comparison, verdicts):
    assert [line([figure], Target(comparison, 5)).met for figure in (4, 5, 6)] == verdicts


def test_one_bad_sample_misses_a_target_that_says_never():
    assert line([-1, 5, 30], Target("at least", 0), Target("at most", 20)).met
    assert not line([-1, 5, 30], Target("at least", 0, statistic="lowest")).met
    assert not line([-1, 5, 30], Target("at most", 20, statistic="highest")).met


def test_a_line_is_met_only_if_all_its_targets_are():
    assert not line([100], Target("over", 1, "slow"), Target("over", 1, "fast"), slow=[50], fast=[200]).met


def test_the_table_shows_spread_peers_ratio_target_and_verdict():
    measured = line([4000, 5000, 7000], Target("at least", 25, "RQ"), Target("over", 4500), RQ=[250])
    assert table([measured]).splitlines()[2] == (
        "| Work | 5,000 /s (4,000 to 7,000) | RQ: 250 /s | 20 x RQ "
        "| at least 25 x RQ<br>over 4,500 /s | MISSED<br>met |"
    )


def test_a_rate_leaves_out_start_up():
    assert rate([(0, 0), (9, 0), (10, 100), (12, 500)]) == 200


def test_a_rate_leaves_out_the_burst_that_a_rate_limit_allows():
    assert rate([(0, 1), (0.1, 30), (1, 50), (3, 90)], warm_up=50) == 20


@pytest.mark.parametrize("progress", [[], [(1, 0), (2, 0)], [(1, 0), (2, 100)], [(1, 5), (2, 5)]])
def test_there_is_no_rate_without_progress_between_two_samples(progress):
    with pytest.raises(BenchmarkFailed):
        rate(progress)


def test_a_batch_rehashes_when_it_takes_a_table_past_a_power_of_two():
    assert [passes_power_of_two(range(start, start + 250)) for start in (750, 1000, 1250)] == [False, True, False]
