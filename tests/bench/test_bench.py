import json
import subprocess
import sys

import pytest
from PIL import Image

import tgir
from tgir_bench.cli import ON_REQUEST, main

SMALL = ("--count", 5, "--gallery", 50, "--maps", 2, "--nodes", 300, "--repeats", 1, "--rounds", 1)


@pytest.fixture
def bench(command, monkeypatch):
    monkeypatch.setattr("tgir_bench.timing.SETTLE_SECONDS", 0)
    monkeypatch.setattr("tgir_bench.timing.WARM_SECONDS", 0)
    monkeypatch.setattr("tgir_bench.cli.ON_REQUEST", ON_REQUEST | {"networks"})
    monkeypatch.setattr("tgir_bench.decoding.MASTER", (1600, 1200))
    return lambda *arguments: command(*SMALL, *arguments, main=main)


def test_one_run_gives_a_table_json_and_a_plot(bench, presets, tmp_path):
    result = bench("--preset", presets.default, "--clients", 3, "--out", tmp_path / "run")
    assert all(word in result.out for word in ("processor", "images/s", "p99 ms", "peak private"))
    assert Image.open(tmp_path / "run/plot.png").height > 1000
    results = json.loads((tmp_path / "run/results.json").read_bytes())
    for suite in ("pooling", "diffusion", "matching", "decoding", "indexing"):
        assert {row["ratio"] == row["baseline_ms"] / row["tgir_ms"] for row in results[suite]} == {
            True
        }
    stages = {row["stage"] for row in results["stages"]}
    assert stages == {"decode", "dinov2", "siglip", "text", "regions", "pool", "store", "total"}
    asked = [(row["query"], row["clients"]) for row in results["http"]]
    assert asked == [(kind, clients) for kind in ("id", "text", "image") for clients in (1, 3)]
    assert (len(results["starts"]), results["host"][1]["per_one_core"]) == (3, 1)
    assert {row["gallery"] for row in results["queries"]} == {50}
    assert [row["clients"] for row in results["queries"] if row["query"] == "id"] == [1, 2, 3]


def test_every_turn_of_indexing_encodes_its_captions(bench, presets, runs, monkeypatch):
    monkeypatch.setattr("tgir_bench.timing.LONG_MILLISECONDS", 0)
    encoded = []
    for rounds in (1, 3):
        runs.clear()
        bench("indexing", "--preset", presets.default, "--rounds", rounds)
        encoded.append(runs["text"])
    assert encoded[1] > encoded[0]


def test_two_runs_are_compared(bench, tmp_path):
    bench("matching", "--out", tmp_path / "a")
    saved = "--compare", tmp_path / "a/results.json"
    live = json.loads(bench("matching", *saved, "--out", tmp_path / "b", "--json").out)
    assert live == json.loads(bench(*saved, "--compare", tmp_path / "b/results.json", "--json").out)
    row = live["comparison"][0]
    assert (row["measure"], row["after_per_before"]) == ("tgir_ms", row["after"] / row["before"])
    assert "nothing in common" in bench("diffusion", *saved).err
    assert "Give a results.json" in bench("--compare", tmp_path / "a/plot.png").err


def test_a_users_pictures_and_index_are_left_as_they_are(bench, index, archive, presets):
    own = ("--images", archive.images, "--index", index.path, "--preset", presets.fast)
    results = json.loads(
        bench("indexing", "queries", "page", "regions", "scale", *own, "--json").out
    )
    assert [row["searches"] for row in results["page"]][:1] == [1]
    assert results["queries"][0]["gallery"] == len(index) == 7
    assert results["regions"][0]["its_first_hit_short_listed"] == 100
    assert results["search"][0]["recall"] == 100
    measures = {row["measure"] for row in results["scale"]}
    assert {"refit_s", "search_private_GB", "add_1_and_search_ms"} < measures


def test_verification_is_timed_only_if_opencv_finds_the_same_matches(bench, index, monkeypatch):
    rows = json.loads(bench("verification", "--index", index.path, "--json").out)["verification"]
    assert [row["baseline"] for row in rows] == ["OpenCV, RANSAC", "OpenCV, USAC"]
    right = tgir.ops.match_mutually
    monkeypatch.setattr(tgir.ops, "match_mutually", lambda query, *rest: right(~query, *rest))
    assert "disagree" in bench("verification", "--index", index.path).err


@pytest.mark.parametrize("suite", ["scale", "page"])
def test_a_gallery_that_the_disk_cannot_hold_is_refused_at_once(bench, index, monkeypatch, suite):
    monkeypatch.delattr("tgir_bench.suites.Synthesiser.add_to")  # not even the small one is made
    assert "GB free" in bench(suite, "--index", index.path, "--gallery", 10**13).err


@pytest.mark.full
@pytest.mark.parametrize("preset", ["fast", "default"])
def test_pytorch_gives_the_same_descriptors(bench, archive, preset):
    own = "--images", archive.images, "--captions", archive.captions, "--count", 2
    rows = json.loads(bench("indexing", *own, "--preset", preset, "--json").out)["indexing"]
    assert rows[0]["baseline"] == "the same models in PyTorch"
    assert ("VGG16 in PyTorch" in [row["baseline"] for row in rows]) == (preset == "fast")


@pytest.mark.parametrize(
    ("suite", "kernel", "wrong"),
    [
        ("pooling", "pool", lambda features, *_: features[:, :, 0, 0].copy()),
        ("pooling", "pool_masks", lambda features, _: features[:, None, :, 0, 0].copy()),
        ("diffusion", "diffuse", lambda _, restart: restart),
        ("matching", "city_block", lambda _, codes: codes[:, 0]),
    ],
)
def test_a_wrong_kernel_is_not_timed(bench, monkeypatch, suite, kernel, wrong):
    monkeypatch.setattr(f"tgir.ops.{kernel}", wrong)
    assert "disagree" in bench(suite).err


@pytest.mark.full
def test_openvino_is_timed_at_equal_accuracy(presets):
    """In a process of its own, as it brings its own threads and allocator."""
    options = "networks", "--preset", presets.fast, "--count=2", "--rounds=1", "--json"
    run = subprocess.run([sys.executable, "-m", "tgir_bench", *options], capture_output=True)
    assert run.returncode == 0, run.stderr
    for row in json.loads(run.stdout)["networks"]:
        assert (row["baseline"][:8], row["baseline_cosine_%"] >= 99.5) == ("OpenVINO", True)
