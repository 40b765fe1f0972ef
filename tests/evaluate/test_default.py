"""The figures of docs/results/evaluation.md, by its commands. Each test prints its scores.

TGIR_TEST_CACHE names a folder that keeps the indexes for the next run.
"""

import csv
import json
import os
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

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = Path(os.environ.get("TGIR_TEST_CACHE") or tmp_path_factory.mktemp("default"))
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def evaluate(command, capsys, cache):
    def evaluate(index, folder, *options):
        result = command("eval", folder, "--index", cache / f"{index}.tgir", *options, "--json")
        assert result.status == 0, result.err
        with capsys.disabled():
            print("\n", folder.name, *options, json.loads(result.out, parse_float=lambda f: f[:6]))
        return json.loads(result.out)

    return evaluate


@pytest.mark.parametrize(("name", "least"), [("oxford", 95), ("holidays", 95), ("scans", 92)])
def test_retrieval(evaluate, shared, cache, name, least):
    folder = shared / name
    if name == "scans":
        scanify, folder = shared.parent / "tools" / "scanify.py", cache / "scans"
        subprocess.run([sys.executable, scanify, shared / "holidays/images", folder], check=True)
    score = evaluate(name, folder)["mAP"]
    assert score >= least
    assert score >= evaluate(name, folder, "--no-rerank")["mAP"] - 0.3


def test_across_time(evaluate, shared):
    assert evaluate("thennow", shared / "thennow", "--with", shared / "tulsa")["first"] >= 70


def test_titles_guide(evaluate, shared):
    titled = "tulsa", shared / "tulsa", "--captions", shared / "tulsa/catalogue.csv"
    both, bare, alone = (
        evaluate(*titled, "--caption-column=title", *way)["mAP"]
        for way in ((), ("--bare",), ("--using=picture",))
    )
    assert (both >= 62, bare >= alone + 2) == (True, True)
    evaluate(*titled, "--caption-column=title", "--using=picture", "--vary=beta=0,2")


@pytest.mark.parametrize(("name", "measure"), [("holidays", "mAP"), ("thennow", "first")])
def test_wrong_captions_cost_little(shared, cache, capsys, tmp_path, name, measure):
    """On the indexes above, deferred: only the captions' words change, and not the heatmaps."""
    others = [shared / "tulsa"] * (name == "thennow")
    data = ev.read_retrieval_set(shared / name, ev.detect_layout(shared / name), others=others)
    with (shared / "tulsa/catalogue.csv").open(encoding="utf-8") as file:
        titles = [row["title"] for row in csv.DictReader(file)]
    rng, scores = random.Random(0), {}
    with tgir.Index.open_or_create(cache / f"{name}.tgir") as index:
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
    with capsys.disabled():
        print("\n", name, scores)
    assert min(scores.values()) >= scores["none"] - 0.5


@pytest.mark.parametrize("name", ["fsa_negatives", "tulsa"])
def test_verdicts(evaluate, shared, name):
    found = evaluate(f"trial {name}", shared / name, "--trial=verdicts", "--queries=99")
    assert (found["source_sure"] >= 90, round(found["stranger_sure"]) <= 3) == (True, True)


@pytest.mark.parametrize("name", ["fsa_negatives", "tulsa", "mylius"])
def test_phrases(evaluate, shared, name):
    phrases = Path(__file__).with_name("phrases") / f"{name}.txt"
    found = evaluate(f"trial {name}", shared / name, "--trial=phrases", "--phrases", phrases)
    assert min(found["shown_found"], found["absent_weak"]) >= 85


@pytest.mark.parametrize("name", ["oxford", "tulsa"])
def test_marks_improve_the_rest(evaluate, shared, name):
    titled = "--captions", shared / "tulsa/catalogue.csv", "--caption-column=title"
    found = evaluate(name, shared / name, *titled * (name == "tulsa"), "--feedback")
    assert found["mAP_marked"] > found["mAP_unmarked"]


def test_without_halves_the_unwanted(evaluate, shared):
    things = Path(__file__).with_name("phrases") / "things.txt"
    captions = "--captions", shared / "flickr/val_captions.csv"
    found = evaluate(
        "text", shared / "flickr/val", "--trial=without", *captions, "--phrases", things
    )
    assert found["excluded_unwanted"] <= found["plain_unwanted"] / 2
    assert found["excluded_wanted"] >= max(0.9 * found["plain_wanted"], found["typed_wanted"])


def test_pointing(evaluate, shared):
    assert evaluate("none", shared / "flickr")["pointing"] >= 81


def archive_trial(evaluate, shared, trial, measure):
    results = [
        evaluate(
            *("archives", shared / name, "--trial", trial),
            *("--with", shared / other, "--with", shared / "oxford"),
        )
        for name, other in (("mylius", "fsa_negatives"), ("fsa_negatives", "mylius"))
    ]
    return sum(r[measure] * r["queries"] for r in results) / sum(r["queries"] for r in results)


def test_crops(evaluate, shared):
    assert archive_trial(evaluate, shared, "crops", "first_and_placed") >= 86


def test_copies(evaluate, shared):
    assert archive_trial(evaluate, shared, "copies", "first") >= 98


def test_pairs(evaluate, shared):
    assert evaluate("pairs", shared / "flickr", "--trial=pairs", "--queries=200")["first"] >= 80


def test_text_is_no_worse_than_plain_siglip(evaluate, shared, tmp_path):
    plain = tmp_path / "plain.toml"
    plain.write_text(  # one picture has a thin border, so both sides find frames
        "find_frame = true\nversions = {frame_finder = 2}\n"
        'networks = [{name = "siglip", model = "siglip2-base-patch16-256"}]\n'
        'parts = [{name = "embedding", network = "siglip", layer = "embedding"}]\n'
        'text = {part = "embedding"}\n'
    )
    trial = shared / "flickr/val", "--trial=text", "--captions", shared / "flickr/val_captions.csv"
    ours, theirs = evaluate("text", *trial), evaluate("plain text", *trial, "--preset", plain)
    for measure in ("recall_at_1", "recall_at_10"):
        assert ours[measure] >= theirs[measure]


@pytest.mark.parametrize(
    ("words", "titled"),
    [
        (("bridge", "Brücke"), ("brücke", "steg")),
        (("church", "Kirche"), ("kirche", "dom")),
        # Model-labelled: the Senckenberg house's views and the cathedral's show a tower too.
        (("tower", "Turm"), ("turm", "warte", "senckenberg", "dom")),
    ],
)
def test_english_and_german_words_find_uncaptioned_views(shared, cache, capsys, words, titled):
    views = tgir.read_collection(
        shared / "mylius/images", shared / "mylius/mylius.csv", caption_columns="Titel_Sammlung"
    )
    right = {v.id for v in views if any(word in (v.caption or "").lower() for word in titled)}
    with tgir.Index.open_or_create(cache / "mylius.tgir") as index:
        index.add(tgir.read_collection(shared / "mylius/images"))
        found = [sum(hit.id in right for hit in index.search(text=w, k=5)) for w in words]
    with capsys.disabled():
        print("\n", words, found, "of 5;", len(right), "of", len(views))
    assert min(found) >= 3


def test_captions_never_cost_much(evaluate, shared, cache):
    with (shared / "fsa_colour/fsac_metadata.csv").open(encoding="utf-8-sig") as file:
        titles = {f"{row['filename']}.jpg": row["title"] for row in csv.DictReader(file)}
    originals, counts = shared / "fsa_colour/images", Counter(titles.values())
    names = [n for n, title in titles.items() if counts[title] > 1 and (originals / n).exists()]
    (folder := cache / "titled").mkdir(exist_ok=True)
    for name in names:
        (folder / name).write_bytes((originals / name).read_bytes())

    def table(name, column, values):
        with (cache / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("image", column), *zip(names, values, strict=True)])
        return cache / name

    true = [titles[name] for name in names]
    captions = {
        "true": true,
        "shuffled": random.Random(0).sample(true, len(true)),
        "boilerplate": [f"Colour photograph of America. Negative {n}" for n in range(len(true))],
    }
    groups = "--groups", table("groups.csv", "group", true)
    for kind, texts in captions.items():
        options = (
            *groups,
            "--captions",
            table(f"{kind}.csv", "caption", texts),
            "--vary=beta=0,2",
            "--using=picture",
        )
        unguided, guided = evaluate(f"titled {kind}", folder, *options)
        assert guided["mAP"] >= unguided["mAP"] - 0.2
