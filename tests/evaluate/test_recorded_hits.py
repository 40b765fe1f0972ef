"""The presets' hits for every kind of query, compared with a recording.

A change that is not meant to alter rankings must keep each hit's id, score, verdict and box. After
one that is, record them again with `pytest tests/evaluate/test_recorded_hits.py --record-hits`,
and say why in the commit.
"""

import itertools
import json
import random
from pathlib import Path

import pytest
from PIL import ImageOps

import tgir
from tgir.evaluate.alterations import on_a_wall, resaved
from tgir.presets import preset_names

RECORDINGS = Path(__file__).with_name("recorded_hits")
PARTS = {"first": [0], "rest": [45, 90]}
"""The records of which each part of a recording makes its queries."""
PRESETS = [name for name in preset_names() if not tgir.load_preset(name).code]
"""The presets with codes are left out, as their fitted codes differ between processors."""
QUICK = ("default", "first"), ("fast", "first"), ("fast", "rest")
COMPARED = 20
"""How many hits of each query are compared."""
RECORDED = 30
"""The recording goes deeper, so that a hit that wins a tie for the last place is in it too."""
SCORE_TOLERANCE = 0.001
BOX_TOLERANCE = 1.0
"""In pixels."""
SIMD_PATH = "avx2"
"""Each code path rounds in its own way, so all processors are held to the one that most have."""
YEARS = {"year": [1938, 1941]}


def picture_queries(record, other_id, recipe):
    """Return each kind of query that can be made of a record, by name."""
    image = tgir.read_picture(record.image).image
    box = tuple(side * share for share in (0.25, 0.75) for side in image.size)
    queries = {
        "id": {"id": record.id},
        "id, not re-ranked": {"id": record.id, "rerank": False},
        "id, filtered": {"id": record.id, "where": YEARS},
        "id, second page": {"id": record.id, "start": COMPARED},
        "id, picture only": {"id": record.id, "using": "picture"},
        "id and box": {"id": record.id, "box": box},
        "id and like": {"id": record.id, "like": [other_id]},
        "id and unlike": {"id": record.id, "unlike": [other_id]},
        "image": {"image": record.image},
        "image, sideways": {"image": image.rotate(90, expand=True)},
        "image and box": {"image": record.image, "box": box},
    }
    if recipe.cells:
        queries["image, negative"] = {"image": ImageOps.invert(image.convert("L"))}
        queries["image, on a wall"] = {"image": resaved(on_a_wall(image, random.Random(0)))}
    if recipe.localiser:
        queries["id and words"] = {"id": record.id, "text": "a building"}
    if recipe.text:
        queries["id and without"] = {"id": record.id, "without": "people"}
    return queries


def all_queries(collection, recipe, part):
    """Yield the name and the arguments of each query in one of the `PARTS`."""
    for record in (collection[at] for at in PARTS[part]):
        for kind, query in picture_queries(record, collection[1].id, recipe).items():
            yield f"{kind}: {record.id}", query
    if part == "first":
        for text in ("a church", "men at work", "Virginia"):
            yield f"words: {text}", {"text": text}
            yield f"words, filtered: {text}", {"text": text, "where": {"year": 1941}}
        yield "filter", {"where": {"photographer": "John Vachon"}}


def hits_of(index, query):
    """Return a query's hits as they are recorded: the score, verdict and box under each id."""
    return {
        hit.id: [round(hit.score, 4), hit.match, hit.box and [round(x, 1) for x in hit.box]]
        for hit in index.search(**query, k=RECORDED)
    }


def search_all(path, collection, part):
    """Return the hits of every query, by its name."""
    with tgir.Index.open(path) as index:
        queries = dict(all_queries(collection, index.recipe, part))
        found = {name: hits_of(index, query) for name, query in queries.items()}
        if not index.recipe.cells:
            return found
    # The usual short list holds this whole gallery, so no hit would come from beyond it.
    with tgir.Index.open(path, ranking={"cells.short_list": 8}) as index:
        for name, query in queries.items():
            if name.startswith(("id:", "id, filtered:", "id, second page:", "id and box:")):
                found[f"short list of 8, {name}"] = hits_of(index, query)
    return found


def differences(now, then):
    """Yield a sentence for each way in which a query's hits differ from the recorded ones.

    Hits may swap places only if their recorded scores are within the tolerance of each other.
    """
    if len(now) != len(then):
        yield f"There are {len(now)} hits, not {len(then)}."
    places = zip(list(now.items())[:COMPARED], then.values(), strict=False)
    for rank, ((name, (score, verdict, box)), (score_at_rank, _, _)) in enumerate(places, 1):
        if name not in then:
            yield f"Hit {rank}, {name}, was not recorded."
            continue
        old_score, old_verdict, old_box = then[name]
        if abs(old_score - score_at_rank) > SCORE_TOLERANCE:
            yield f"Hit {rank}, {name}, was hit {list(then).index(name) + 1}."
        if abs(score - old_score) > SCORE_TOLERANCE:
            yield f"Hit {rank}, {name}, scores {score}, not {old_score}."
        if verdict != old_verdict:
            yield f"Hit {rank}, {name}, is {verdict}, not {old_verdict}."
        if box != pytest.approx(old_box, abs=BOX_TOLERANCE):
            yield f"Hit {rank}, {name}, has the box {box}, not {old_box}."


@pytest.mark.skipif(SIMD_PATH not in tgir.ops.simd_paths(), reason=f"needs {SIMD_PATH}")
@pytest.mark.parametrize(
    ("preset", "part"),
    [
        pytest.param(*case, marks=() if case in QUICK else pytest.mark.full)
        for case in itertools.product(PRESETS, PARTS)
    ],
)
def test_the_recorded_hits_are_kept(shared, kept, preset, part, pytestconfig, monkeypatch):
    monkeypatch.setenv("TGIR_SIMD", SIMD_PATH)
    folder, recording = shared / "fsa_negatives", RECORDINGS / f"{preset}.{part}.json"
    collection = tgir.read_collection(folder / "images", folder / "captions.csv")
    with (
        kept.path(f"recorded {preset}", preset) as path,
        tgir.Index.open_or_create(path, preset) as index,
    ):
        index.add(collection)
    now = search_all(path, collection, part)
    if pytestconfig.getoption("--record-hits"):
        lines = (f"{json.dumps(name)}: {json.dumps(hits)}" for name, hits in now.items())
        recording.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    then = json.loads(recording.read_text("utf-8"))
    assert list(now) == list(then)
    found = [f"{name}. {what}" for name in then for what in differences(now[name], then[name])]
    assert not found, "\n".join([f"{len(found)} differences:", *found[:40]])


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ({"a": [0.9, "copy", [0, 0, 9, 9]], "x": [0.5, "weak", None]}, "was not recorded"),
        ({"b": [0.5, "weak", None], "a": [0.9, "copy", [0, 0, 9, 9]]}, "was hit 2"),
        ({"a": [0.89, "copy", [0, 0, 9, 9]], "b": [0.5, "weak", None]}, "scores 0.89"),
        ({"a": [0.9, "same", [0, 0, 9, 9]], "b": [0.5, "weak", None]}, "is same"),
        ({"a": [0.9, "copy", [0, 0, 9, 12]], "b": [0.5, "weak", None]}, "has the box"),
        ({"a": [0.9, "copy", None], "b": [0.5, "weak", None]}, "has the box"),
        ({"a": [0.9, "copy", [0, 0, 9, 9]]}, "are 1 hits"),
    ],
)
def test_each_kind_of_change_is_caught(now, said):
    then = {"a": [0.9, "copy", [0, 0, 9, 9]], "b": [0.5, "weak", None]}
    assert not list(differences(then, then))
    assert said in next(differences(now, then))
