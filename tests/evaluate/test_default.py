"""The figures of docs/results/evaluation.md, by its commands. Each test reports its scores."""

import csv
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import tgir
from tgir import evaluate as ev
from tgir.evaluate.retrieval import judge

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("remembered_networks")]


@pytest.fixture
def floor(floors):
    return floors["default"]


@pytest.fixture
def evaluate(run_eval, kept):
    """Evaluate on the kept index of that name."""

    def evaluate(name, folder, *options, preset="default"):
        with kept.path(name, preset) as path:
            return run_eval(folder, "--preset", preset, "--index", path, *options)

    return evaluate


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


def test_titles_guide(evaluate, shared, floor):
    titled = "tulsa", shared / "tulsa", "--captions", shared / "tulsa/catalogue.csv"
    both, bare, alone = (
        evaluate(*titled, "--caption-column=title", *way)["mAP"]
        for way in ((), ("--bare",), ("--using=picture",))
    )
    assert both >= floor["mAP"]["tulsa_titled"]
    assert bare - alone >= floor["gain_from_borrowed_captions"]
    evaluate(*titled, "--caption-column=title", "--using=picture", "--vary=beta=0,2")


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


@pytest.mark.parametrize("name", ["fsa_negatives", "tulsa"])
def test_verdicts(evaluate, shared, floor, name):
    found = evaluate(f"trial {name}", shared / name, "--trial=verdicts", "--queries=99")
    assert found["source_sure"] >= floor["source_sure"]
    assert 100 - round(found["stranger_sure"]) >= floor["no_stranger_sure"]


@pytest.mark.parametrize("name", ["fsa_negatives", "tulsa", "mylius"])
def test_phrases(evaluate, shared, floor, name):
    phrases = Path(__file__).with_name("phrases") / f"{name}.txt"
    found = evaluate(f"trial {name}", shared / name, "--trial=phrases", "--phrases", phrases)
    assert found["shown_found"] >= floor["shown_found"]
    assert found["absent_weak"] >= floor["absent_weak"]


@pytest.mark.parametrize("name", ["oxford", "tulsa"])
def test_marks_improve_the_rest(evaluate, shared, name):
    titled = "--captions", shared / "tulsa/catalogue.csv", "--caption-column=title"
    found = evaluate(name, shared / name, *titled * (name == "tulsa"), "--feedback")
    assert found["mAP_marked"] > found["mAP_unmarked"]


def test_without_halves_the_unwanted(evaluate, shared, floor):
    things = Path(__file__).with_name("phrases") / "things.txt"
    captions = "--captions", shared / "flickr/val_captions.csv"
    found = evaluate(
        "text", shared / "flickr/val", "--trial=without", *captions, "--phrases", things
    )
    removed = found["plain_unwanted"] - found["excluded_unwanted"]
    assert 100 * removed / found["plain_unwanted"] >= floor["unwanted_removed"]
    assert 100 * found["excluded_wanted"] / found["plain_wanted"] >= floor["wanted_kept"]
    assert found["excluded_wanted"] >= found["typed_wanted"]


def test_pointing(run_eval, shared, floor):
    assert run_eval(shared / "flickr")["pointing"] >= floor["pointing"]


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


def test_text_is_no_worse_than_plain_siglip(evaluate, shared, floor, tmp_path):
    plain = tmp_path / "plain.toml"
    plain.write_text(  # one picture has a thin border, so both sides find frames
        "find_frame = true\nversions = {frame_finder = 2}\n"
        'networks = [{name = "siglip", model = "siglip2-base-patch16-256"}]\n'
        'parts = [{name = "embedding", network = "siglip", layer = "embedding"}]\n'
        'text = {part = "embedding"}\n'
    )
    trial = shared / "flickr/val", "--trial=text", "--captions", shared / "flickr/val_captions.csv"
    ours, theirs = evaluate("text", *trial), evaluate("plain text", *trial, preset=plain)
    for measure in ("recall_at_1", "recall_at_10"):
        assert ours[measure] - theirs[measure] >= floor["gain_over_plain_siglip"]


@pytest.mark.parametrize(
    ("words", "titled"),
    [
        (("bridge", "Brücke"), ("brücke", "steg")),
        (("church", "Kirche"), ("kirche", "dom")),
        # Model-labelled: the Senckenberg house's views and the cathedral's show a tower too.
        (("tower", "Turm"), ("turm", "warte", "senckenberg", "dom")),
    ],
)
def test_english_and_german_words_find_uncaptioned_views(
    shared, kept, floor, report_figures, words, titled
):
    views = tgir.read_collection(
        shared / "mylius/images", shared / "mylius/mylius.csv", caption_columns="Titel_Sammlung"
    )
    right = {v.id for v in views if any(word in (v.caption or "").lower() for word in titled)}
    with kept.path("mylius") as path, tgir.Index.open_or_create(path) as index:
        index.add(tgir.read_collection(shared / "mylius/images"))
        found = [sum(hit.id in right for hit in index.search(text=w, k=5)) for w in words]
    report_figures(["right among five views"], dict(zip(words, found, strict=True)))
    assert 100 * min(found) / 5 >= floor["right_among_five_views"]


def test_captions_never_cost_much(evaluate, shared, kept, floor, tmp_path):
    with (shared / "fsa_colour/fsac_metadata.csv").open(encoding="utf-8-sig") as file:
        titles = {f"{row['filename']}.jpg": row["title"] for row in csv.DictReader(file)}
    originals, counts = shared / "fsa_colour/images", Counter(titles.values())
    names = [n for n, title in titles.items() if counts[title] > 1 and (originals / n).exists()]
    (folder := kept.folder / "titled").mkdir(exist_ok=True)
    for name in names:
        (folder / name).write_bytes((originals / name).read_bytes())

    def table(name, column, values):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("image", column), *zip(names, values, strict=True)])
        return tmp_path / name

    true = [titles[name] for name in names]
    captions = {
        "true": true,
        "shuffled": random.Random(0).sample(true, len(true)),
        "boilerplate": [f"Colour photograph of America. Negative {n}" for n in range(len(true))],
    }
    groups = "--groups", table("groups.csv", "group", true)
    for kind, texts in captions.items():
        catalogue, name = table(f"{kind}.csv", "caption", texts), f"titled {kind}"
        # Left to itself, the sweep would build an index with a recipe of its own.
        with kept.path(name) as path, tgir.Index.open_or_create(path) as index:
            index.add(tgir.read_collection(folder, catalogue))
        options = *groups, "--captions", catalogue, "--vary=beta=0,2", "--using=picture"
        unguided, guided = evaluate(name, folder, *options)
        assert guided["mAP"] - unguided["mAP"] >= floor["gain_from_guidance"]
