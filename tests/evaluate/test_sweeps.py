import csv
import json

import numpy as np
import pytest
from PIL import Image

from support.pictures import PHOTOS, photo
from tgir.evaluate.pointing import Phrase
from tgir.render.grid import RIGHT, WRONG


@pytest.fixture
def data(tmp_path):
    """Three crops of each photograph, in Oxford's layout, with captions."""
    (images := tmp_path / "set/images").mkdir(parents=True)
    (truth := tmp_path / "set/gt").mkdir()
    rows = ["image,caption"]
    for name, (caption, _) in PHOTOS.items():
        stems = [f"{name[:-4]}{at}" for at in range(3)]
        for at, stem in enumerate(stems):
            crop = photo(name).resize((150, 120)).crop((30 * at, 20 * at, 90 + 30 * at, 120))
            crop.save(images / f"{stem}.png")
            rows.append(f"{stem},{caption}")
        lists = {"query": f"{stems[0]} 5 5 80 90", "good": " ".join(stems), "ok": "", "junk": ""}
        for kind, content in lists.items():
            (truth / f"{name[:-4]}_{kind}.txt").write_text(content)
    (tmp_path / "captions.csv").write_text("\n".join(rows))
    return tmp_path / "set"


@pytest.fixture
def evaluate(command, presets, data):
    def evaluate(*options):
        result = command(
            "eval", data, "--captions", data.parent / "captions.csv", "--json", *options
        )
        return json.loads(result.out) if result.status == 0 else result.err

    return evaluate


def test_a_sweep_scores_each_recipe_as_its_own_index_would(evaluate, presets, runs):
    axes = {
        "pooling": "spoc,dataset-prior",
        "beta": "0,20",
        "whitening": "off,pca",
        "diffusion": "off,walk",
    }
    rows = evaluate("--preset", presets.guided, *(f"--vary={k}={v}" for k, v in axes.items()))
    assert len(rows) == 16
    assert runs["image"] == 21 + 7 + 18  # the pictures and the boxes, and SigLIP on the captioned
    assert len({row["mAP"] for row in rows}) > 8
    for row in rows[::3]:
        alone = evaluate("--preset", presets.guided, *(f"--set={key}={row[key]}" for key in axes))
        assert alone["mAP"] == pytest.approx(row["mAP"])


def test_presets_share_the_passes_that_they_have_in_common(evaluate, presets, runs, tmp_path):
    chosen = [presets.medium, presets.small, presets.tiny, presets.fast]
    options = [*(f"--preset={preset}" for preset in chosen), "--index", tmp_path / "kept"]
    rows = evaluate(*options)
    assert runs["image"] == (21 + 7) * 5
    for preset, row in zip(chosen, rows, strict=True):
        alone = evaluate("--preset", preset)
        assert (row["preset"], row["bytes_per_image"]) == (preset.stem, alone["bytes_per_image"])
        assert row["mAP"] == pytest.approx(alone["mAP"])

    runs.clear()
    again = evaluate("--preset", presets.small, "--vary", "code.bits=4,1", *options[-2:])
    assert (again[0]["mAP"], runs["image"]) == (rows[1]["mAP"], 7 * 5)
    assert "does not hold" in evaluate(
        "--preset", presets.small, "--vary=size=64,96", *options[-2:]
    )


def test_settings_that_have_no_effect_make_no_rows(evaluate, presets):
    axes = "layer=features,pooled", "pooling=sum,spoc", "sigma=1,2"
    rows = evaluate("--preset", presets.guided, *(f"--vary={axis}" for axis in axes))
    assert [(row["layer"], row["pooling"], row["sigma"]) for row in rows] == [
        ("features", "sum", ""),
        ("features", "spoc", "1"),
        ("features", "spoc", "2"),
        ("pooled", "", ""),
    ]


def test_a_tables_keys_count_only_where_it_is_on(evaluate, presets):
    options = "--set=whitening.dimensions=3", "--vary=whitening=off,gentle,pca"
    rows = evaluate("--preset", presets.guided, *options)
    assert [row["bytes_per_image"] for row in rows] == [64, 64, 6]
    assert "both set and varied" in evaluate(*options, "--set=whitening=pca")


def test_the_report_has_a_table_a_plot_and_grids(evaluate, presets, tmp_path):
    (preset := tmp_path / "=1+1 $\\x$.toml").write_text(presets.guided.read_text())
    options = "--preset", preset, "--set", "pooling=spoc", "--out", tmp_path / "out"
    rows = evaluate(*options, "--vary", "beta=0,0.5", "--vary", "sigma=1,off,3")
    with (tmp_path / "out/table.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))
    assert [float(row["mAP"]) for row in table] == [round(row["mAP"], 2) for row in rows]
    assert table[0]["preset"] == "'=1+1 $\\x$"
    assert Image.open(tmp_path / "out/plot.png").size == (1200, 450)  # a panel each for β and σ

    assert len(list((tmp_path / "out/grids").iterdir())) == 6
    grid = np.asarray(Image.open(tmp_path / "out/grids/001.jpg"), int)
    right, wrong = (
        (abs(grid - Image.new("RGB", (1, 1), colour).getpixel((0, 0))).max(2) < 25).sum()
        for colour in (RIGHT, WRONG)
    )
    assert wrong > 3 * right > 0  # at most two of ten hits can be right
    assert "already exists" in evaluate(*options)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--vary=beta", "takes KEY=A,B"),
        ("--vary=beta=", "needs values"),
        ("--vary=gamma=1,2", "no setting 'gamma'"),
        ("--vary=beta=0,-1", "parts.0.beta"),
        ("--vary=layer=features,fc9", "only the layers"),
        (f"--vary=beta={','.join(map(str, range(1001)))}", "1,001 recipes"),
    ],
    ids=range(6),
)
def test_a_faulty_sweep_is_refused_before_any_work(evaluate, presets, runs, option, message):
    assert message in evaluate("--preset", presets.guided, option)
    assert not runs


def test_a_random_point_hits_as_often_as_the_boxes_cover():
    phrase = Phrase(image="", phrase="", boxes=[(0, 0, 6, 5), (3, 0, 12, 2)])
    assert phrase.share_of((10, 10)) == pytest.approx(0.38)
