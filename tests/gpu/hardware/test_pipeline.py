"""The device pipeline, with each runner, against the same pipeline on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tgir
from support.gpu import small_models
from tgir.arrays import unit_length
from tgir.describe.clustering import clustering_graph
from tgir.runtimes import neighbours, select_runtime
from tgir.runtimes.self_test import self_test
from tgir.stopwatch import Stopwatch
from tgir_bench import random_models

CPU = select_runtime("cpu")
CAPTIONS = ["", "a crane", " ", "a wharf", "a nurse"]


def assert_like(columns, expected, least=0.999):
    assert columns.keys() == expected.keys()
    for name, column in columns.items():
        assert (column.dtype, column.shape) == (np.float16, expected[name].shape)
        cosines = (column.astype(np.float32) * expected[name]).sum(1)
        assert cosines.min() >= least, name


def on_cpu(pictures, captions, kernel=None):
    return small_models.pipeline(CPU, kernel).submit(pictures, captions)()


def test_the_runtime_passes_its_self_test(runtime):
    self_test(runtime)


def test_columns_match_the_cpus(runtime):
    pictures, stopwatch = small_models.pictures(5, runtime.device), Stopwatch()
    columns = small_models.pipeline(runtime).submit(pictures, CAPTIONS, stopwatch)()
    assert_like(columns, on_cpu(pictures, CAPTIONS))
    assert_array_equal(columns["gem.guided"][[0, 2]], columns["gem"][[0, 2]])
    assert (columns["resized.guided"] != columns["resized"]).any(1).tolist() == [0, 1, 0, 1, 1]
    assert stopwatch.seconds.keys() == {"small", "large", "text", "localiser", "pool"}


def test_batches_in_flight_and_threads_keep_their_own_results(runtime):
    pipeline = small_models.pipeline(runtime)

    def describe(count):
        pending = [
            pipeline.submit(small_models.pictures(n, runtime.device), ["a crane"] * n)
            for n in (count, count + 1)
        ]
        return [fetch() for fetch in pending]

    with ThreadPoolExecutor(3) as threads:
        results = [columns for pair in threads.map(describe, (1, 3, 8)) for columns in pair]
    for count, columns in zip((1, 2, 3, 4, 8, 9), results, strict=True):
        assert_like(columns, on_cpu(small_models.pictures(count, CPU.device), ["a crane"] * count))


def test_regions_are_clustered_as_on_the_cpu(runtime):
    rng = np.random.default_rng(0)
    kinds = rng.permutation(16).reshape(4, 4) % 4
    tokens = np.float32(rng.normal(size=(3, 4, 24))[:, kinds])
    graph = clustering_graph(4, 24, 4)
    ours, expected = (on.load(graph).run(tokens=tokens) for on in (runtime, CPU))
    assert_array_equal(ours["labels"], expected["labels"])
    assert_allclose(ours["masks"], expected["masks"], atol=0.01)


def test_an_abandoned_batch_does_no_harm(runtime):
    pictures = small_models.pictures(2, runtime.device)
    small_models.pipeline(runtime).submit(small_models.pictures(3, runtime.device), CAPTIONS[:3])
    columns = small_models.pipeline(runtime).submit(pictures, CAPTIONS[:2])()
    assert_like(columns, on_cpu(pictures, CAPTIONS[:2]))


def test_a_batch_that_overflows_float16_is_described_in_float32(runtime):
    kernel = small_models.overflowing_kernel("chequered")
    pipeline = small_models.pipeline(runtime, kernel)
    pictures = small_models.pictures(2, runtime.device)
    for canvas, pixels in pictures[1].pixels.items():
        pixels[...] = small_models.chequered(canvas.side)
    pending = [pipeline.submit(pictures, ["a", "b"]) for _ in range(2)]
    for fetch in pending:
        assert_like(fetch(), on_cpu(pictures, ["a", "b"], kernel))


@pytest.fixture
def limit_memory(gpu):
    pool = gpu.cupy.get_default_memory_pool()

    def limit(more):
        pool.free_all_blocks()
        pool.set_limit(size=getattr(pool, "total_bytes", pool.used_bytes)() + more)

    yield limit
    pool.set_limit(size=0)


def test_the_batch_shrinks_when_memory_runs_out(runtime, limit_memory):
    pipeline, pictures = small_models.pipeline(runtime), small_models.pictures(21, runtime.device)
    captions = (CAPTIONS * 5)[:21]
    pipeline.submit(pictures[:2], captions[:2])()
    needed = 0
    while needed := needed * 2 or 1024:  # just enough for one picture, whatever the runner needs
        limit_memory(needed)
        try:
            pipeline.submit(pictures[1:2], captions[1:2])()
            break
        except tgir.DeviceError as error:
            assert "ran out of memory" in str(error)  # noqa: PT017
    assert_like(pipeline.submit(pictures, captions)(), on_cpu(pictures, captions))
    assert pipeline.batch_size < 21


@pytest.mark.parametrize("short_of_memory", [False, True])
def test_neighbours_are_exact(gpu, limit_memory, monkeypatch, short_of_memory):
    monkeypatch.setattr(neighbours, "QUERIES_PER_BLOCK", 200)
    monkeypatch.setattr(neighbours, "ROWS_PER_UPLOAD", 64)
    # These are so alike that float16 cannot tell some of their cosines apart.
    vectors = unit_length(np.random.default_rng(0).normal(1, 0.3, (333, 20))).astype(np.float16)
    if short_of_memory:
        limit_memory(60_000)
    blocks = list(neighbours.all_nearest(gpu.device, vectors, 7))
    positions, cosines = map(np.concatenate, zip(*blocks, strict=True))
    everything = vectors.astype(np.float32) @ vectors.T
    assert_allclose(cosines, -np.sort(-everything)[:, :7], atol=1e-5)
    assert_allclose(np.take_along_axis(everything, positions, 1), cosines, atol=1e-5)
    assert short_of_memory or len(blocks) == 2


@pytest.mark.full
def test_the_default_presets_real_graphs_match_the_cpu(runtime):
    pictures = random_models.pictures(2, (224, 256), runtime.device)
    ours, expected = (
        random_models.pipeline(on, random_models.networks(on)).submit(pictures, ["", "a crane"])()
        for on in (runtime, CPU)
    )
    assert np.unpackbits(ours.pop("_cells") ^ expected.pop("_cells")).mean() < 0.02
    assert_allclose(ours.pop("_grounding"), expected.pop("_grounding"), atol=0.005)
    assert_array_equal(ours.pop("_sentence"), expected.pop("_sentence"))
    # Rounding may choose other seeds, so regions agree only in what they cover together.
    for columns in ours, expected:
        assert len(np.unique(columns.pop("_region_map"))) > 16
        assert columns.pop("_region_codes").shape == (2, 32, 192)
        assert columns.pop("_region_scales").min() > 0
        columns["_region_mean"] = unit_length(columns["_region_mean"]).astype(np.float16)
    assert_like(ours, expected, 0.99)
