"""The figures of docs/results/evaluation.md for finding the same place or thing."""

import csv
import random
import subprocess
import sys
from dataclasses import replace

import pytest

import tgir
from tgir import evaluate as ev
from tgir.evaluate.retrieval import judge

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("remembered_networks")]


@pytest.mark.parametrize("name", ["oxford", "holidays", "scans"])
def test_retrieval(evaluate, shared, kept, floor, name):
    folder = shared / name
    if name == "scans":
        scanify, folder = shared.parent / "tools" / "scanify.py", kept.folder / "scans"
        subprocess.run([sys.executable, scanify, shared / "holidays/images", folder], check=True)
    found, not_reranked = (evaluate(name, folder, *way) for way in ([], ["--no-rerank"]))
    assert found["mAP"] >= floor["mAP"][name]
    assert found["mAP"] - not_reranked["mAP"] >= floor["gain_from_reranking"]
    assert same_hits(found)["precision"] >= floor["same_precision"][name]
    assert same_hits(found)["recall"] >= floor["same_recall"][name]


def same_hits(scores):
    return next(
        row for row in scores["verdicts"] if (row["at_least"], row["half"]) == ("same", "all")
    )


def test_the_same_place_among_look_alikes(evaluate, shared, floor):
    same = same_hits(evaluate("oldnyc", shared / "oldnyc", "--with", shared / "thennow"))
    assert same["precision"] >= floor["same_precision"]["oldnyc"]
    assert same["recall"] >= floor["same_recall"]["oldnyc"]


def test_another_era_among_look_alikes(evaluate, shared, floor):
    found = evaluate("thennow in oldnyc", shared / "thennow", "--with", shared / "oldnyc")
    assert found["first"] >= floor["first_across_time_among_look_alikes"]
    assert same_hits(found)["recall"] >= floor["same_recall"]["thennow"]


def test_across_time(evaluate, shared, floor):
    found = evaluate("thennow", shared / "thennow", "--with", shared / "tulsa")
    assert found["first"] >= floor["first_across_time"]


@pytest.mark.parametrize(("name", "measure"), [("holidays", "mAP"), ("thennow", "first")])
def test_wrong_captions_cost_little(shared, kept, floor, report_figures, tmp_path, name, measure):
    """On the indexes above, deferred: only the captions' words change, and not the heatmaps."""
    others = [shared / "tulsa"] * (name == "thennow")
    data = ev.read_retrieval_set(shared / name, ev.detect_layout(shared / name), others=others)
    with (shared / "tulsa/catalogue.csv").open(encoding="utf-8") as file:
        titles = [row["title"] for row in csv.DictReader(file)]
    rng, scores = random.Random(0), {}
    with kept.path(name) as path, tgir.Index.open_or_create(path) as index:
        index.add(data.collection)
        index.backup(tmp_path / "copy")
    with tgir.Index.open(tmp_path / "copy") as index:
        for kind, caption in {
            "none": lambda n: "",
            "shuffled": lambda n: rng.choice(titles),
            "boilerplate": lambda n: f"Photograph from the town archive. Negative {n}",
        }.items():
            records = [replace(r, caption=caption(n)) for n, r in enumerate(data.collection)]
            index.add(records, defer=True)
            found = index.search_many([{"id": q.id} for q in data.queries], k=len(index))
            rankings = [[hit.id for hit in hits] for hits in found]
            scores[kind] = judge(rankings, data, 0).scores[measure]
    report_figures([name, measure, "by kind of caption"], scores)
    assert min(scores.values()) - scores["none"] >= floor["gain_from_wrong_captions"]


@pytest.mark.parametrize("name", ["oxford", "tulsa"])
def test_marks_improve_the_rest(evaluate, shared, name):
    titled = "--captions", shared / "tulsa/catalogue.csv", "--caption-column=title"
    found = evaluate(name, shared / name, *titled * (name == "tulsa"), "--feedback")
    assert found["mAP_marked"] > found["mAP_unmarked"]
