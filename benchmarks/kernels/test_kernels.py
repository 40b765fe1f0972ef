"""Each kernel alone, for pytest-benchmark: `make bench-kernels`."""

import numpy as np
import pytest
import torch

from tgir import ops
from tgir_bench.diffusion import grouped_graph, restarts
from tgir_bench.pooling import feature_maps, region_masks


@pytest.fixture(scope="module", params=[0, 1], ids=["tokens", "planes"])
def features(request):
    return list(feature_maps(256).values())[request.param].numpy()


@pytest.mark.parametrize("method", ops.POOLINGS)
def test_pool(benchmark, features, method):
    heatmap = np.random.default_rng(0).random(features[:, 0].shape, np.float32)
    pooled = benchmark(ops.pool, features, method, heatmap, 0.5)
    assert np.linalg.norm(pooled, axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("kind", ["32 hard masks", "32 soft masks"])
def test_pool_masks(benchmark, features, kind):
    masks = region_masks(torch.from_numpy(features))[kind].numpy()
    means = benchmark(ops.pool_masks, features, masks)
    assert means[0, 0] == pytest.approx((features[0] * masks[0, 0]).sum((1, 2)), abs=1e-4)


@pytest.mark.parametrize(("nodes", "queries"), [(29_000, 1), (29_000, 64), (1_000_000, 1)])
def test_diffuse(benchmark, nodes, queries):
    affinity = grouped_graph(nodes)
    scores = benchmark(ops.diffuse, affinity, restarts(affinity, queries))
    assert scores.sum(1) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("queries", [1, 64])
def test_products(benchmark, queries):
    table = np.ones((30_000, 2304), np.float16)
    assert (benchmark(ops.products, np.ones((queries, 2304), np.float32), table) == 2304).all()


@pytest.mark.parametrize(("pictures", "width"), [(1000, 768), (200_000, 128)])
@pytest.mark.parametrize("queries", [1, 4])
def test_match_regions(benchmark, pictures, width, queries):
    codes = np.random.default_rng(0).integers(256, size=(pictures, 32, width // 4), dtype=np.uint8)
    codes[7, 5] = 255
    words, scales = np.ones((queries, width), np.float32), np.ones((pictures, 32), np.float16)
    best, region = benchmark(ops.match_regions, words, codes, scales)
    assert (best[0].argmax(), region[0, 7]) == (7, 5)


def test_match_cells(benchmark):
    descriptors = np.random.default_rng(0).integers(256, size=(100, 256, 48), dtype=np.uint8)
    assert not benchmark(ops.match_cells, descriptors[7], descriptors)[0][7].any()


def test_match_patches(benchmark):
    patches = np.random.default_rng(0).random((3000, 30, 512), np.float32).astype(np.float16)
    assert benchmark(ops.match_patches, patches[7], patches)[0].argmin() == 7


def test_city_block(benchmark):
    codes = np.random.default_rng(0).integers(256, size=(30_000, 128), dtype=np.uint8)
    assert benchmark(ops.city_block, codes[7], codes).argmin() == 7
