"""Indexing and searching on a GPU, through the public API, on photographs."""

import itertools
import json
import shutil
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tgir
from support.pictures import PHOTOS, noise, photo
from tgir.describe.columns import LOCAL_DESCRIPTORS, TURN
from tgir.describe.orientation import Probe
from tgir.ops.cuda.libraries import cupy
from tgir.runtimes.cuda_device import CudaDevice

QUERIES = [
    {"image": photo("coins.png")},
    {"image": photo("coffee.png"), "text": "cup"},
    {"id": "camera.png"},
    {"text": "rocket"},
]


def built(path, preset, device, records):
    with tgir.Index.create(path, preset, device=device) as index:
        assert not index.add(records).failed
        return np.stack([index.descriptor(record.id) for record in records])


def test_an_index_moves_between_gpu_and_cpu(runner, presets, archive, tmp_path):
    on_gpu, on_cpu = (
        built(tmp_path / d, presets.default, d, archive.read()) for d in ("cuda", "cpu")
    )
    assert (on_gpu * on_cpu).sum(1).min() > 0.999
    results = []
    for made_on, device in itertools.product(("cpu", "cuda"), repeat=2):
        with tgir.Index.open(tmp_path / made_on, device=device) as index:
            assert index.runtime.startswith(runner if device == "cuda" else "cpu")
            assert index.add(archive.read()).unchanged == len(PHOTOS)
            results.append([index.search(**query, k=1)[0] for query in QUERIES])
    for hits in results[1:]:
        assert [hit.id for hit in hits] == [hit.id for hit in results[0]]
        assert_allclose([h.score for h in hits], [h.score for h in results[0]], atol=0.02)


def test_pictures_are_set_upright_as_on_the_cpu(runner, presets, archive, tmp_path, monkeypatch):
    """A random probe stands in for the real one. Small batches make the two passes interleave."""
    slopes = 20 * np.random.default_rng(0).standard_normal((32, 3), np.float32)
    probe = classmethod(lambda cls, recipe: cls({recipe.parts[0]: slopes}, np.zeros(3, np.float32)))
    monkeypatch.setattr(Probe, "of", probe)
    monkeypatch.setattr(CudaDevice, "batch_size", 2)
    recipe, columns = tgir.load_preset(presets.default, {"upright": "on"}), []
    for device in ("cuda", "cpu"):
        descriptors = built(tmp_path / device, recipe, device, archive.read())
        with tgir.Index.open(tmp_path / device)._parts.store.reading() as reader:
            snapshot = reader.open_snapshot()()
        columns.append((descriptors, snapshot.read(TURN), snapshot.read(LOCAL_DESCRIPTORS)))
    (on_gpu, gpu_turns, gpu_local), (on_cpu, cpu_turns, cpu_local) = columns
    assert gpu_turns.tolist() == cpu_turns.tolist()
    assert len(np.unique(cpu_turns)) > 1
    assert (on_gpu * on_cpu).sum(1).min() > 0.999
    assert np.unpackbits(gpu_local ^ cpu_local).mean() < 0.01


@pytest.mark.parametrize(
    "changes",
    [{}, {"pooling": "dataset-prior"}, {"levels": 2, "grid": 2, "patches": "square", "size": 96}],
    ids=["guided", "dataset prior", "patches"],
)
def test_the_published_methods_match_the_cpu(runner, presets, archive, tmp_path, changes):
    recipe = tgir.load_preset(presets.guided, changes)
    on_gpu, on_cpu = (built(tmp_path / d, recipe, d, archive.read()) for d in ("cuda", "cpu"))
    assert (on_gpu * on_cpu).sum(-1).min() > 0.999


def test_large_inputs_go_in_batches_that_tensorrt_can_count(
    trt, presets, archive, tmp_path, monkeypatch
):
    monkeypatch.setattr(CudaDevice, "pixels_per_batch", 3 * 256**2)
    built(tmp_path / "x", presets.small, "cuda", archive.read())
    assert [run.rows for run in trt.runs[-5:]] == [3, 3, 3, 3, 1]  # two probes, then the seven


def test_many_phrases_are_located_as_on_the_cpu(runner, presets):
    phrases = ["cup", "cat", "a man"] * 12
    on_gpu, on_cpu = (
        tgir.Localiser.load(presets.default, device=device).locate_many(
            photo("coffee.png"), phrases
        )
        for device in ("cuda", "cpu")
    )
    assert_allclose([h.grid for h in on_gpu], [h.grid for h in on_cpu], atol=0.02)


def test_pixels_go_up_pinned_beside_compute_and_only_descriptors_come_back(
    trt, simulated, presets, tmp_path, monkeypatch
):
    monkeypatch.setattr(CudaDevice, "batch_size", 4)
    machine = simulated.machine
    with tgir.Index.create(tmp_path / "x", presets.default, device="cuda") as index:
        index.add([tgir.Record("warm", noise(99), "cat")])
        machine.uploads.clear()
        machine.downloads.clear()
        records = [tgir.Record(str(n), noise(n), "cat") for n in range(12)]
        assert index.add([*records, tgir.Record("bad", b"no picture")]).added == 12
        pixels = [upload for upload in machine.uploads if upload.dtype == np.uint8]
        cells, parts, regions = (4, 3, 3, 48), [(4, 32)] * 3, [(4, 16, 32), (4, 4, 4)]
        assert machine.downloads == [cells, *parts, *regions] * 3
        assert [index.search(image=noise(n), k=1, rerank=False)[0].id for n in (0, 11)] == [
            "0",
            "11",
        ]
    assert all(upload.pinned for upload in pixels)
    assert any(name.startswith("tgir-decode") for name in machine.pinning_threads)
    # Two sizes of each picture. After the first batch, the last one is still running.
    compute = simulated.device.compute.ptr
    assert [compute in upload.beside for upload in pixels] == [False] * 8 + [True] * 16


def test_indexing_goes_on_when_memory_is_short(trt, simulated, presets, archive, tmp_path, command):
    expected = built(tmp_path / "roomy", presets.default, "cuda", archive.read())
    cupy().get_default_memory_pool().set_limit(size=500_000)
    arguments = "--captions", archive.captions, "--preset", presets.default
    result = command("index", archive.images, tmp_path / "tight", *arguments)
    assert result.status == 0
    assert "on tensorrt" in result.out
    assert "Warning: The GPU is short of memory" in result.err
    index = tgir.Index.open(tmp_path / "tight")
    assert_allclose([index.descriptor(r.id) for r in archive.read()], expected, atol=2e-3)


def test_a_gpu_that_faults_midway_loses_nothing_committed(trt, presets, tmp_path, monkeypatch):
    monkeypatch.setattr(CudaDevice, "batch_size", 2)

    def records():
        for n in range(40):
            if n == 30:
                trt.fail["execute_async_v3"] = "an illegal memory access was encountered"
            yield tgir.Record(str(n), noise(n))

    with tgir.Index.create(tmp_path / "x", presets.fast, device="cuda") as index:
        with pytest.raises(tgir.DeviceError, match="illegal memory access"):
            index.add(records())
        kept = len(index)
        trt.fail.clear()
        report = index.add(tgir.Record(str(n), noise(n)) for n in range(40))
    assert 0 < kept == report.unchanged == 40 - report.added


def test_a_slow_source_is_committed_before_a_batch_fills(trt, presets, tmp_path):
    committed = []

    def records():
        for n in range(3):
            deadline = time.monotonic() + 30  # commits run beside this thread
            while len(tgir.Index.open(tmp_path / "x")) < n and time.monotonic() < deadline:
                time.sleep(0.01)
            committed.append(len(tgir.Index.open(tmp_path / "x")))
            yield tgir.Record(str(n), noise(n))

    tgir.Index.create(
        tmp_path / "x", presets.fast, device="cuda", settings=tgir.Settings(commit_seconds=0)
    ).add(records())
    assert committed == [0, 1, 2]


def test_a_large_graph_is_linked_on_the_gpu(trt, simulated, index):
    expected = index.search(id="coins.png")
    shutil.rmtree(index.path / "derived")
    simulated.machine.downloads.clear()
    hits = tgir.Index.open(index.path, settings=tgir.Settings(gpu_graph_from=7)).search(
        id="coins.png"
    )
    assert (len(index), len(index)) in simulated.machine.downloads
    assert [hit.id for hit in hits] == [hit.id for hit in expected]
    assert_allclose([hit.score for hit in hits], [hit.score for hit in expected], atol=1e-4)


def test_auto_starts_no_gpu_for_work_that_needs_no_network(index, trt, simulated, command):
    assert command("search", index.path, "--id", "coins.png").status == 0
    assert command("info", index.path).status == 0
    assert trt.objects == 0


@pytest.mark.full
def test_the_real_models_match_the_cpus_int8_on_real_scans(runner, shared, tmp_path, caplog):
    folder = shared / "fsa_negatives"
    records = tgir.read_collection(folder / "images", folder / "captions.csv")[::6][:16]
    assert len(records) == 16
    records = [*records, tgir.Record("blank", np.full((64, 64), 255, np.uint8), "a page")]
    on_gpu, on_cpu = (built(tmp_path / d, "default", d, records) for d in ("cuda", "cpu"))
    print(f"least cosine with the CPU, {runner}: {(on_gpu * on_cpu).sum(1).min():.5f}")
    assert (on_gpu * on_cpu).sum(1).min() >= 0.99
    assert "in float32" not in caplog.text  # as the warnings of a fallback say


@pytest.mark.full
@pytest.mark.parametrize("name", ["oxford", "holidays"])
def test_map_is_within_three_tenths_of_the_cpus(runner, gpu, shared, command, name, monkeypatch):
    monkeypatch.setenv("TGIR_CPU_PRECISION", "float32")
    if not gpu.is_real:
        pytest.skip("needs a real GPU: tests/gpu/simulate.py does it slowly without one")
    on_gpu, on_cpu = (
        json.loads(command("eval", shared / name, "--device", device, "--json").out)["mAP"]
        for device in ("cuda", "cpu")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.3)
