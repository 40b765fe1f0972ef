"""The figures of docs/results/papers.md, by its commands. Each test reports its table."""

import pytest

pytestmark = pytest.mark.reproduce

LAYERS = "layer=conv5_2,conv5_3,pool5,fc1,fc2,softmax"
POOLINGS = "pooling=sum,max,spoc,dataset-prior,crow,crow-spatial,crow-channel,rmac,gem"
LOCALISERS = {
    "single": [],
    "1-1-1": ["--kernels=1,1,1"],
    "1-2-4": ["--kernels=1,2,4"],
    "erasure": ["--erasure"],
    "parallel-erasure": ["--kernels=1,2", "--erasure"],
}


@pytest.fixture
def floor(floors):
    return floors["papers"]


def score(rows, **labels):
    (row,) = (row for row in rows if labels.items() <= row.items())
    return row.get("mAP_with_source", row["mAP"])  # on Oxford, the published protocol


@pytest.mark.parametrize("name", ["oxford", "holidays"])
def test_retrieval(run_eval, shared, floor, name):
    comor = run_eval(
        *(shared / name, "--preset", "vgg16-guided"),
        *("--set", "beta=0", "--set", "whitening.dimensions=512"),
        *("--vary", LAYERS, "--vary", POOLINGS),
        *("--vary", "whitening=off,pca", "--vary", "diffusion=off,walk"),
    )
    plain = {"layer": "pool5", "whitening": "off", "diffusion": "off"}
    expected = pytest.approx(floor["pool5_sum_mAP"][name], abs=floor["pool5_sum_tolerance"])
    assert score(comor, **plain, pooling="sum") == expected

    presets = (f"--preset=vgg16-{size}" for size in ("medium", "small", "tiny"))
    razavian = run_eval(shared / name, *presets)
    gain = score(razavian, preset="vgg16-medium") - score(comor, **plain, pooling="max")
    assert gain >= floor["gain_from_spatial_search"][name]
    assert [row["bytes_per_image"] for row in razavian[1:]] == [128, 32]


@pytest.mark.parametrize(
    ("backbone", "names"),
    [("vgg16", list(LOCALISERS)), ("resnet50", ["single", "1-2-4", "erasure"])],
    ids=["vgg16", "resnet50"],
)
def test_pointing(command, run_eval, shared, floor, tmp_path, monkeypatch, backbone, names):
    best = floor["pointing_of_the_best_localiser"][backbone]
    monkeypatch.setattr("nltk.data.path", [str(shared / "nltk_data")])
    flickr = shared / "flickr"
    if backbone != "vgg16":
        assert command("export", backbone, "--out", tmp_path / backbone).status == 0
        backbone = tmp_path / backbone
    for name in names:
        options = "--backbone", backbone, *LOCALISERS[name]
        result = command(
            *("train", flickr / "train", "--captions", flickr / "train_captions.csv"),
            *("--out", tmp_path / name, "--cache", tmp_path / "features", "--epochs", 20, *options),
        )
        assert result.status == 0, result.err
    rows = run_eval(flickr, *(f"--localiser={tmp_path / name}" for name in names))
    assert rows[0]["pointing"] >= floor["pointing_of_the_plain_localiser"]
    assert max(row["pointing"] for row in rows) >= best
