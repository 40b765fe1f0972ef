"""The figures of docs/results/evaluation.md for searching and pointing by words."""

from pathlib import Path

import pytest

import tgir

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("remembered_networks")]


@pytest.mark.parametrize("name", ["fsa_negatives", "tulsa", "mylius"])
def test_phrases(evaluate, shared, floor, name):
    phrases = Path(__file__).with_name("phrases") / f"{name}.txt"
    found = evaluate(f"trial {name}", shared / name, "--trial=phrases", "--phrases", phrases)
    assert found["shown_found"] >= floor["shown_found"]
    assert found["absent_weak"] >= floor["absent_weak"]


def test_things_are_found_and_placed(evaluate, shared, floor):
    found = evaluate("trial things", shared / "things", "--trial=things")
    for measure, least in floor["things"].items():
        assert found[measure] >= least


def test_without_leaves_out_the_unwanted(evaluate, shared, floor):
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
    assert ours["recall_at_1"] >= floor["sentence_first"]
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
