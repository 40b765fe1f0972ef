"""The trial `phrases`, which judges each of a phrase's first ten hits."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import tgir
from support.pictures import noise

NAMES = "abcdefgh"
PHRASES = Path(__file__).with_name("phrases")


@pytest.fixture
def trial(command, presets, tmp_path, monkeypatch):
    """Run a trial on eight pictures, of which a, b, c and d are matches for any words."""
    (tmp_path / "set/images").mkdir(parents=True)
    for seed, name in enumerate(NAMES):
        Image.fromarray(noise(seed)).save(tmp_path / f"set/images/{name}.png")
    search = tgir.Index.search

    def judged(index, **query):
        hits = search(index, **query)
        return [replace(hit, match="likely" if hit.id < "set/e" else "weak") for hit in hits]

    def trial(*options):
        result = command("eval", tmp_path / "set", "--preset", presets.default, "--json", *options)
        return json.loads(result.out) if result.status == 0 else result.err

    monkeypatch.setattr(tgir.Index, "search", judged)
    return trial


def test_hits_are_judged_by_the_things_that_people_labelled(trial, tmp_path):
    shares = {
        "car": dict.fromkeys("abcef", 0.1) | {"d": 0.001},  # The speck in d is not judged.
        "dog": dict.fromkeys("aefgh", 0.1),
        "rare": {"a": 0.5},
    }
    rows = (
        {"image": f"{n}.png", "things": {t: {"share": s[n]} for t, s in shares.items() if n in s}}
        for n in NAMES
    )
    (tmp_path / "set/things.jsonl").write_text("\n".join(map(json.dumps, rows)))
    expected = {"precision_A": 100, "recall_A": 60, "precision_B": 25, "recall_B": 20}
    expected |= {"queries": 2, "precision": 400 / 7, "recall": 40, "hits_showing": 1000 / 15}
    scores = trial("--trial=phrases")
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    (tmp_path / "set/things.jsonl").write_text('{"image": "a.png"}')
    assert "lines must be like" in trial("--trial=phrases")


def test_hits_are_judged_by_listed_ids_or_else_by_captions(trial, tmp_path):
    (captions := tmp_path / "captions.csv").write_text("image,caption\na,Two cats\ne,A cat\n")
    (phrases := tmp_path / "phrases.txt").write_text(
        "+ cat\n+ dog | set/a.png, set/b.png, set/h.png | set/c.png\n"
    )
    scores = trial("--trial=phrases", "--phrases", phrases, "--captions", captions)
    found = [scores[f"{name}_{half}"] for half in "AB" for name in ("precision", "recall")]
    assert found == pytest.approx([25, 50, 200 / 3, 200 / 3])
    phrases.write_text("+ dog | set/z.png\n")
    assert "'set/z.png', which is no picture" in trial("--trial=phrases", "--phrases", phrases)


@pytest.mark.parametrize("name", ["text", "verdicts", "phrases", "without"])
def test_a_trial_with_no_reranking_to_leave_out_refuses_to(trial, tmp_path, name):
    (captions := tmp_path / "captions.csv").write_text("image,caption\na,cat\n")
    (phrases := tmp_path / "phrases.txt").write_text("+ cat\n")
    needed = ["--phrases", phrases] * (name in ("phrases", "without"))
    assert "--no-rerank" in trial("--trial", name, "--captions", captions, *needed, "--no-rerank")


@pytest.mark.full
@pytest.mark.usefixtures("remembered_networks")
@pytest.mark.parametrize("name", ["things", "flickr", "english", "german"])
def test_the_first_ten_hits_get_the_right_verdicts(run_eval, kept, shared, floors, name):
    if name == "things":
        index, options = "trial things", [shared / "things"]
    elif name == "flickr":
        index, options = "text", [shared / "flickr/val", "--phrases", PHRASES / "flickr.txt"]
        options += ["--captions", shared / "flickr/val_captions.csv"]
    else:
        index, options = "trial four archives", [shared / "fsa_colour"]
        options += [f"--with={shared / other}" for other in ("fsa_negatives", "mylius", "tulsa")]
        options += ["--phrases", PHRASES / f"archives_{name}.txt"]
    with kept.path(index) as path:
        found = run_eval(*options, "--trial=phrases", "--index", path)
    floor = floors["default"]
    assert found["precision"] >= floor["phrase_precision"][name]
    assert found["recall"] >= floor["phrase_recall"][name]
    assert found.get("absent_weak", 100) >= floor["absent_weak_among_thousands"]
