"""The figures of docs/results/evaluation.md for altered copies, crops and pairs of things."""

import pytest

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("remembered_networks")]


@pytest.mark.parametrize("name", ["fsa_negatives", "tulsa"])
def test_verdicts(evaluate, shared, floor, name):
    found = evaluate(f"trial {name}", shared / name, "--trial=verdicts", "--queries=99")
    assert found["source_sure"] >= floor["source_sure"]
    assert 100 - round(found["stranger_sure"]) >= floor["no_stranger_sure"]


def archive_trial(evaluate, shared, trial, measure):
    results = [
        evaluate(
            *("archives", shared / name, "--trial", trial),
            *("--with", shared / other, "--with", shared / "oxford"),
        )
        for name, other in (("mylius", "fsa_negatives"), ("fsa_negatives", "mylius"))
    ]
    return sum(r[measure] * r["queries"] for r in results) / sum(r["queries"] for r in results)


def test_crops(evaluate, shared, floor):
    score = archive_trial(evaluate, shared, "crops", "first_and_placed")
    assert score >= floor["crops_first_and_placed"]


def test_copies(evaluate, shared, floor):
    assert archive_trial(evaluate, shared, "copies", "first") >= floor["copies_first"]


def test_pairs(evaluate, shared, floor):
    found = evaluate("pairs", shared / "flickr", "--trial=pairs", "--queries=200")
    assert found["first"] >= floor["pairs_first"]
