from contextlib import closing

import pytest

from benchmarks.chaos import journal, rounds, signatures
from benchmarks.chaos.faults import PLAIN, REPLAYS, WIPES
from benchmarks.chaos.sabotage import SABOTAGES, copy_package


def test_a_seed_fixes_the_faults():
    assert rounds.plan(1, 5) == rounds.plan(1, 5) != rounds.plan(2, 5)


@pytest.mark.parametrize("seed", range(5))
def test_three_rounds_have_every_fault_and_those_that_could_hide_a_loss_come_early(seed):
    first, second, last = rounds.plan(seed, 3)
    assert {*first, *second, *last} == {*PLAIN, *REPLAYS, *WIPES}
    assert {*REPLAYS} <= {*second} <= {*PLAIN, *REPLAYS}
    assert {*last} <= {*PLAIN}


@pytest.mark.parametrize("sabotage", SABOTAGES.values(), ids=SABOTAGES)
def test_a_sabotage_changes_the_copy_and_says_so_when_it_no_longer_applies(sabotage, tmp_path):
    copy_package(tmp_path)
    file = tmp_path / sabotage.file
    original = file.read_text()
    sabotage.apply(tmp_path)
    assert file.read_text() != original

    file.write_text("-- rewritten")
    with pytest.raises(SystemExit, match="no longer applies"):
        sabotage.apply(tmp_path)


def test_a_signature_survives_a_slow_way_to_redis():
    signature = signatures.of_run(123456.789)
    assert signatures.from_score(signatures.to_time(signature).timestamp() + 20) == signature


def test_a_journal_is_read_in_order_of_time_without_a_line_still_being_written(tmp_path):
    with closing(journal.Journal(tmp_path)) as ours:
        ours.write("second", at=2)
    (tmp_path / "other.jsonl").write_text('{"event": "first", "at": 1}\n{"event": "thi')
    assert [entry["event"] for entry in journal.read(tmp_path)] == ["first", "second"]
