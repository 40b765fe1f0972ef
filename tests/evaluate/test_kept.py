"""What the tests keep between runs must never hide a change to the product."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tgir
from support import kept as keeping
from support import remembered
from tgir.models.library import ModelLibrary
from tgir.runtimes import Network, select_runtime


@pytest.fixture
def is_reused(archive, presets, tmp_path, tmp_path_factory, monkeypatch):
    """Keep an index, and return a call that says whether a later run is given it."""
    (folder := tmp_path / "kept").mkdir()
    monkeypatch.setattr(keeping, "SAMPLED", 2)

    def run(preset=presets.default):
        with keeping.KeptIndexes(folder, tmp_path_factory.mktemp("run")).path("x", preset) as path:
            was_there = path.exists()
            assert not (path / "derived" / "tiers").exists()
            with tgir.Index.open_or_create(path, preset) as index:
                index.add(archive.read())
                index.refit()
        return was_there

    assert not run()
    return run


def test_an_index_is_reused_under_another_ranking_but_not_another_pooling(is_reused, presets):
    assert is_reused()
    assert is_reused(tgir.load_preset(presets.default, {"diffusion.alpha": 0.5}))
    assert not is_reused(tgir.load_preset(presets.default, {"p": 2}))


def test_a_change_to_a_kernel_has_the_index_built_again(is_reused, monkeypatch):
    pool = tgir.ops.pool
    monkeypatch.setattr(
        tgir.ops, "pool", lambda maps, *rest, **named: pool(maps + 0.01, *rest, **named)
    )
    assert (is_reused(), is_reused()) == (False, True)


def test_a_change_to_the_schema_has_the_index_built_again(is_reused, tmp_path):
    with closing(sqlite3.connect(tmp_path / "kept/x.tgir/index.sqlite")) as database:
        database.execute("CREATE TABLE of_an_earlier_commit (key)")
    assert (is_reused(), is_reused()) == (False, True)


def test_another_frame_for_one_unsampled_picture_has_it_built_again(is_reused, monkeypatch):
    find_frame = tgir.ops.find_frame

    def cutting_the_coins(pixels, *rest):
        return (0.1, 0.1, 0.9, 0.9) if pixels.shape[1] == 192 else find_frame(pixels, *rest)

    monkeypatch.setattr(tgir.ops, "find_frame", cutting_the_coins)
    assert not is_reused()


def test_a_network_runs_once_for_a_picture_until_it_changes(tmp_path, monkeypatch):
    network = Network(ModelLibrary().model("dinov2-small"), select_runtime("cpu"))
    pixels = np.random.default_rng(1).integers(256, size=(2, 224, 224, 3), dtype=np.uint8)
    expected, batches = network.run("image", pixels=pixels)["tokens"], []
    run_network = remembered._run_network

    def start_a_run(error):
        def counting(runner, inputs):
            batches.append(len(inputs["pixels"]))
            return {name: values + error for name, values in run_network(runner, inputs).items()}

        monkeypatch.setattr(remembered, "_run_network", counting)
        monkeypatch.setattr(remembered, "_folders", {})

    monkeypatch.setenv("TGIR_TEST_CACHE", str(tmp_path))
    remembered.remember_networks(monkeypatch)
    start_a_run(error=0)
    network.run("image", pixels=pixels[1:])
    start_a_run(error=0)
    assert_array_equal(network.run("image", pixels=pixels)["tokens"], expected)
    assert batches == [2, 1, 2, 1]  # in each run, the probes and the one new picture
    start_a_run(error=1)
    assert_array_equal(network.run("image", pixels=pixels)["tokens"], expected + 1)
