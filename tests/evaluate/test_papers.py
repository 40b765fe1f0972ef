"""The figures of docs/results/papers.md, by its commands. Each test prints its table.

TGIR_TEST_CACHE names a folder that keeps the networks' outputs for the next run.
"""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.full

LAYERS = "layer=conv5_2,conv5_3,pool5,fc1,fc2,softmax"
POOLINGS = "pooling=sum,max,spoc,dataset-prior,crow,crow-spatial,crow-channel,rmac,gem"
LOCALISERS = {
    "single": [],
    "1-1-1": ["--kernels=1,1,1"],
    "1-2-4": ["--kernels=1,2,4"],
    "erasure": ["--erasure"],
    "parallel-erasure": ["--kernels=1,2", "--erasure"],
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return Path(os.environ.get("TGIR_TEST_CACHE") or tmp_path_factory.mktemp("papers"))


@pytest.fixture
def evaluate(command, capsys):
    def evaluate(*arguments):
        result = command("eval", *arguments, "--json")
        assert result.status == 0, result.err
        rows = json.loads(result.out)
        with capsys.disabled():
            for row in rows:
                print(*(f"{v:.2f}" if isinstance(v, float) else v or "-" for v in row.values()))
        return rows

    return evaluate


def score(rows, **labels):
    (row,) = (row for row in rows if labels.items() <= row.items())
    return row.get("mAP_with_source", row["mAP"])  # on Oxford, the published protocol


@pytest.mark.parametrize(
    ("name", "pool5_sum", "lead"), [("oxford", 46.8, 15), ("holidays", 81.5, 5)]
)
def test_retrieval(evaluate, shared, cache, name, pool5_sum, lead):
    comor = evaluate(
        *(shared / name, "--index", cache / f"{name}-layers.tgir", "--preset", "vgg16-guided"),
        *("--set", "beta=0", "--set", "whitening.dimensions=512"),
        *("--vary", LAYERS, "--vary", POOLINGS),
        *("--vary", "whitening=off,pca", "--vary", "diffusion=off,walk"),
    )
    plain = {"layer": "pool5", "whitening": "off", "diffusion": "off"}
    assert score(comor, **plain, pooling="sum") == pytest.approx(pool5_sum, abs=2)

    presets = (f"--preset=vgg16-{size}" for size in ("medium", "small", "tiny"))
    razavian = evaluate(shared / name, "--index", cache / f"{name}-razavian.tgir", *presets)
    assert score(razavian, preset="vgg16-medium") >= score(comor, **plain, pooling="max") + lead
    assert [row["bytes_per_image"] for row in razavian[1:]] == [128, 32]


@pytest.mark.parametrize(
    ("backbone", "names", "best"),
    [("vgg16", list(LOCALISERS), 61), ("resnet50", ["single", "1-2-4", "erasure"], 64)],
    ids=["vgg16", "resnet50"],
)
def test_pointing(command, evaluate, shared, cache, tmp_path, monkeypatch, backbone, names, best):
    monkeypatch.setattr("nltk.data.path", [str(shared / "nltk_data")])
    flickr = shared / "flickr"
    if backbone != "vgg16":
        assert command("export", backbone, "--out", tmp_path / backbone).status == 0
        backbone = tmp_path / backbone
    for name in names:
        options = "--backbone", backbone, *LOCALISERS[name]
        result = command(
            *("train", flickr / "train", "--captions", flickr / "train_captions.csv"),
            *("--out", tmp_path / name, "--cache", cache / "features", "--epochs", 20, *options),
        )
        assert result.status == 0, result.err
    rows = evaluate(flickr, *(f"--localiser={tmp_path / name}" for name in names))
    assert rows[0]["pointing"] >= 61
    assert max(row["pointing"] for row in rows) >= best
