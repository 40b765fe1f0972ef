"""The top 20 hits of every preset and kind of query.

A change that is not meant to alter rankings must keep them. After one that is, run this file
with a folder for its indexes and the presets that have changed, to record them again.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import tgir
from tgir.presets import preset_names

RECORDED = Path(__file__).with_name("recorded_hits.json")
K = 20
# Another processor rounds int8 products differently, so hits that are this close may swap.
NEAR_TIE = 0.03


def queries(folder, recipe):
    for record in tgir.read_collection(folder / "images")[::45]:
        picture = tgir.read_picture(record.image)
        box = tuple(side * share for share in (0.25, 0.75) for side in picture.size)
        kinds = {
            "id": {"id": record.id},
            "id, not re-ranked": {"id": record.id, "rerank": False},
            "id, filtered": {"id": record.id, "where": {"year": [1938, 1941]}},
            "id and box": {"id": record.id, "box": box},
            "image": {"image": record.image},
            "image, sideways": {"image": picture.image.rotate(90, expand=True)},
            "image and box": {"image": record.image, "box": box},
        }
        if recipe.localiser:
            kinds["id and words"] = {"id": record.id, "text": "a building"}
        yield from ((f"{kind}: {record.id}", query) for kind, query in kinds.items())
    for text in ("a church", "men at work", "Virginia"):
        yield f"words: {text}", {"text": text}
        yield f"words, filtered: {text}", {"text": text, "where": {"year": 1941}}
    yield "filter", {"where": {"photographer": "John Vachon"}}


def without_profiles(folder, cache):
    """Half of these pictures have a colour profile, and the hits were recorded without."""
    if not (copy := cache / "recorded-pictures").exists():
        shutil.copytree(folder, copy, copy_function=shutil.copyfile)
        for file in (copy / "images").iterdir():
            file.write_bytes(file.read_bytes().replace(b"ICC_PROFILE\0", b"NO__PROFILE\0"))
    return copy


def found(folder, preset, cache):
    folder = without_profiles(folder, cache)
    with tgir.Index.open_or_create(cache / f"recorded-{preset}.tgir", preset) as index:
        index.add(tgir.read_collection(folder / "images", folder / "captions.csv"))
        return {
            name: {hit.id: round(hit.score, 4) for hit in index.search(**query, k=K)}
            for name, query in queries(folder, index.recipe)
        }


@pytest.mark.full
@pytest.mark.parametrize("preset", preset_names())
def test_the_recorded_hits_are_kept(shared, tmp_path, preset):
    cache = Path(os.environ.get("TGIR_TEST_CACHE") or tmp_path)
    now = found(shared / "fsa_negatives", preset, cache)
    for name, then in json.loads(RECORDED.read_text())[preset].items():
        scores = list(then.values())
        assert len(now[name]) == len(then), name
        for score, hit in zip(scores, now[name], strict=True):
            assert then.get(hit, scores[-1]) == pytest.approx(score, abs=NEAR_TIE), (name, hit)


if __name__ == "__main__":
    photographs = Path(__file__).resolve().parents[3] / "shared/data/fsa_negatives"
    hits = json.loads(RECORDED.read_text())
    hits |= {preset: found(photographs, preset, Path(sys.argv[1])) for preset in sys.argv[2:]}
    RECORDED.write_text(json.dumps(hits).replace('}, "', '},\n"') + "\n")
