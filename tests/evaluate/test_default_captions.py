"""The figures of docs/results/evaluation.md for searches by picture that captions guide."""

import csv
import random
from collections import Counter

import pytest

import tgir

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("remembered_networks")]


def test_titles_guide(evaluate, shared, floor):
    titled = "tulsa", shared / "tulsa", "--captions", shared / "tulsa/catalogue.csv"
    both, bare, alone = (
        evaluate(*titled, "--caption-column=title", *way)["mAP"]
        for way in ((), ("--bare",), ("--using=picture",))
    )
    assert both >= floor["mAP"]["tulsa_titled"]
    assert bare - alone >= floor["gain_from_borrowed_captions"]
    evaluate(*titled, "--caption-column=title", "--using=picture", "--vary=beta=0,1")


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
        options = *groups, "--captions", catalogue, "--vary=beta=0,1", "--using=picture"
        unguided, guided = evaluate(name, folder, *options)
        assert guided["mAP"] - unguided["mAP"] >= floor["gain_from_guidance"]
