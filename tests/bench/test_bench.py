import json

from tgir_bench.cli import main

SMALL = ("--count", 5, "--gallery", 50, "--maps", 2, "--repeats", 1)


def test_one_run_covers_pooling_indexing_and_queries(command, presets):
    results = json.loads(command(*SMALL, "--preset", presets.default, "--json", main=main).out)
    for row in results["pooling"]:
        assert row["eager_ratio"] == row["eager_ms"] / row["tgir_ms"]
    assert [row["scan"] for row in results["matching"]] == ["5 × 30 patches", "50 4-bit codes"]
    stages = {row["stage"] for row in results["indexing"]}
    assert stages == {"decode", "dinov2", "siglip", "text", "localiser", "pool", "store", "total"}
    assert [row["gallery"] for row in results["queries"]] == [50] * 5


def test_a_users_pictures_and_index_are_left_as_they_are(command, index, archive, presets):
    own = ("--images", archive.images, "--index", index.path, "--preset", presets.fast)
    result = command("indexing", "queries", *SMALL, *own, main=main)
    assert "images/s" in result.out
    assert "p95 ms" in result.out
    assert len(index) == 7


def test_a_wrong_kernel_is_not_timed(command, monkeypatch):
    monkeypatch.setattr("tgir.ops.pool", lambda features, *_: features[:, :, 0, 0].copy())
    assert "disagree" in command("pooling", *SMALL, main=main).err
