"""The CUDA kernels against the NumPy reference. The sanitizers run this file too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse

import tgir
from support import reference
from support.feature_maps import MASK_KINDS, maps, masks_for
from tgir import ops
from tgir.ops import heatmaps
from tgir.ops.cuda.kernels import BestCandidates

every_method = pytest.mark.parametrize("method", ops.POOLINGS)
TOKENS, PLANES = (0, 2, 3, 1), (0, 1, 2, 3)
EVERYTHING = slice(None)

# (N, C, H, W), the order in memory, and NaN padding around each axis. Which of the three kernels
# runs depends on all of them.
CASES = {
    "tokens": ((2, 40, 3, 5), TOKENS, (0, 0, 0, 0)),
    "more-tokens-than-a-block": ((1, 520, 5, 5), TOKENS, (0, 0, 0, 0)),
    "window-on-tokens": ((1, 16, 3, 4), TOKENS, (0, 8, 1, 1)),
    "odd-tokens": ((1, 37, 1, 7), TOKENS, (0, 0, 0, 0)),
    "misaligned-tokens": ((1, 16, 2, 3), TOKENS, (0, 1, 0, 0)),
    "planes": ((2, 67, 4, 6), PLANES, (0, 0, 0, 0)),
    "large-planes": ((1, 3, 33, 40), PLANES, (0, 0, 0, 0)),
    "window-on-planes": ((1, 5, 3, 8), PLANES, (0, 1, 1, 8)),
    "odd-planes": ((1, 19, 7, 7), PLANES, (0, 1, 1, 1)),
    "one-column": ((1, 5, 8, 1), PLANES, (0, 0, 0, 0)),
    "one-value": ((2, 1, 1, 1), PLANES, (0, 0, 0, 0)),
    "column-major": ((2, 6, 4, 3), (3, 2, 1, 0), (0, 0, 0, 0)),
}


def placed(gpu, features, order=PLANES, padding=(0, 0, 0, 0)):
    padded = np.pad(features, [(p, p) for p in padding], constant_values=np.nan)
    stored = gpu.cupy.asarray(np.ascontiguousarray(padded.transpose(order)))
    window = tuple(slice(p, -p) if p else EVERYTHING for p in padding)
    return stored.transpose(*np.argsort(order).tolist())[window]


@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_pooling_matches_the_reference(gpu, method, dtype):
    for name, (shape, order, padding) in CASES.items():
        features, heatmap = maps(shape)
        features = features.astype(dtype)
        on_device = placed(gpu, features, order, padding)
        got = ops.pool(on_device, method, gpu.cupy.asarray(heatmap), 0.5).get()
        assert got.dtype == np.float32
        assert_allclose(
            got, reference.pool(features, method, heatmap, 0.5), atol=1e-5, err_msg=name
        )


@pytest.mark.parametrize("seed", range(24))
def test_random_shapes_and_strides_match_the_reference(gpu, seed):
    rng = np.random.default_rng(seed)
    shape = (1, *rng.choice([1, 3, 8, 24, 65], 1), *rng.choice([1, 2, 5, 8, 16], 2))
    method, dtype = ops.POOLINGS[seed % len(ops.POOLINGS)], rng.choice([np.float32, np.float16])
    features, heatmap = maps(shape, seed)
    features = features.astype(dtype)
    steps = (EVERYTHING, *(slice(None, None, int(s)) for s in rng.choice([1, 1, -1, 2], 3)))
    on_device = placed(gpu, features, (0, *rng.permutation([1, 2, 3]).tolist()))[steps]
    features, heatmap = features[steps], heatmap[steps[0], steps[2], steps[3]]
    got = ops.pool(on_device, method, heatmap, 100).get()
    assert_allclose(got, reference.pool(features, method, heatmap, 100), atol=2e-5)


@every_method
def test_zero_and_negative_maps(gpu, method):
    features = np.zeros((2, 8, 2, 3), np.float32)
    features[1] = -1 - np.abs(maps(features.shape)[0][1])
    got = ops.pool(placed(gpu, features, TOKENS), method).get()
    assert_allclose(got, reference.pool(features, method), atol=1e-6)


@pytest.mark.parametrize(
    ("p", "scale"), [(0.5, 1), (2.5, 1e-18), (3, 1e-18), (3, 1e18), (12, 1e18)]
)
def test_gem_holds_at_any_exponent_and_scale(gpu, p, scale):
    features, heatmap = maps((1, 36, 4, 5))
    for order in (TOKENS, PLANES):
        got = ops.pool(placed(gpu, features * scale, order), "gem", heatmap, 0.5, p=p).get()
        assert_allclose(got, reference.pool(features, "gem", heatmap, 0.5, p=p), atol=1e-5)


def test_a_row_depends_on_its_own_map_alone(gpu):
    features, heatmap = maps((5, 32, 4, 4))
    on_device = placed(gpu, features, TOKENS)
    together = ops.pool(on_device, "gem", heatmap, 0.5).get()
    assert_array_equal(ops.pool(on_device[3:4], "gem", heatmap[3:4], 0.5).get(), together[3:4])
    assert_array_equal(
        ops.pool(on_device, "gem", heatmap, 0).get(), ops.pool(on_device, "gem").get()
    )
    assert ops.pool(on_device[:0]).shape == (0, 32)


@every_method
def test_a_non_finite_value_spoils_its_own_row_and_is_reported(gpu, method):
    features, _ = maps((4, 8, 2, 2))
    features[1:, 7, 1, 1] = np.nan, np.inf, -np.inf
    on_device = placed(gpu, features.astype(np.float16), TOKENS)
    got = ops.pool(on_device, method, check=False).get()
    assert np.isfinite(got[0]).all()
    assert np.isnan(got[1:]).all()
    with pytest.raises(tgir.InputError, match="NaN or infinity"):
        ops.pool(on_device[3:], method)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("kind", "count"), [("partition", 32), ("soft", 1), ("sparse", 37)])
def test_pooling_under_masks_matches_the_reference(gpu, kind, count, dtype):
    for name, (shape, order, padding) in CASES.items():
        features = maps(shape)[0].astype(dtype)
        masks = masks_for(features, count, kind)
        got = ops.pool_masks(placed(gpu, features, order, padding), gpu.cupy.asarray(masks)).get()
        assert got.dtype == np.float32
        assert_allclose(got, reference.pool_masks(features, masks), atol=2e-6, err_msg=name)


@pytest.mark.parametrize("seed", range(15))
def test_random_masks_shapes_and_strides_match_the_reference(gpu, seed):
    rng = np.random.default_rng(seed)
    shape = (2, *rng.choice([1, 8, 65, 264], 1), *rng.choice([1, 2, 5, 9], 2))
    features = maps(shape, seed)[0].astype(rng.choice([np.float32, np.float16]))
    steps = (EVERYTHING, *(slice(None, None, int(s)) for s in rng.choice([1, 1, -1, 2], 3)))
    on_device = placed(gpu, features, (0, *rng.permutation([1, 2, 3]).tolist()))[steps]
    kind = MASK_KINDS[seed % len(MASK_KINDS)]
    masks = masks_for(features[steps], rng.integers(1, 70), kind, seed)
    got = ops.pool_masks(on_device, masks).get()
    assert_allclose(got, reference.pool_masks(features[steps], masks), atol=2e-6)


def test_a_mean_depends_on_its_own_map_and_mask_alone(gpu):
    features = maps((3, 32, 6, 7))[0]
    masks, on_device = masks_for(features, 11, "mixed"), placed(gpu, features, TOKENS)
    masks[1, 2] = 0
    together = ops.pool_masks(on_device, masks).get()
    assert not together[1, 2].any()
    assert_array_equal(ops.pool_masks(on_device[2:], masks[2:, 9:10]).get(), together[2:, 9:10])
    assert ops.pool_masks(on_device[:0], masks[:0]).shape == (0, 11, 32)


def test_an_invalid_map_or_mask_spoils_that_maps_means_and_is_reported(gpu):
    features = maps((7, 8, 2, 2))[0]
    masks = masks_for(features, 34, "soft")
    masks[:, :, 1, 1] = 0
    features[1:3, 7, 1, 1] = np.nan, np.inf
    masks[3:, 33, 0] = np.array([-1e-9, np.nan, np.inf, 3e38])[:, None]
    on_device = placed(gpu, features, TOKENS)
    got = ops.pool_masks(on_device, masks, check=False).get()
    assert np.isfinite(got[0]).all()
    assert np.isnan(got[1:]).all()
    for at in range(1, 7):
        with pytest.raises(tgir.InputError, match="NaN or infinity" if at < 3 else "mask weights"):
            ops.pool_masks(on_device[at : at + 1], masks[at : at + 1])


def test_masks_of_the_wrong_shape_or_device_are_refused(gpu):
    features = np.ones((1, 3, 4, 5), np.float32)
    on_device = placed(gpu, features)
    for shape in [(5,), (1, 4, 5), (1, 0, 4, 5), (2, 2, 4, 5), (1, 2, 5, 4)]:
        with pytest.raises(tgir.InputError, match="masks must have shape"):
            ops.pool_masks(on_device, np.ones(shape))
    with pytest.raises(tgir.InputError, match="features must have shape"):
        ops.pool_masks(on_device[0], features)
    with pytest.raises(tgir.InputError, match="weights are on a GPU"):
        ops.pool_masks(features, on_device)


def graph(nodes, density, seed):
    rng = np.random.default_rng(seed)
    return sparse.csr_array(rng.random((nodes, nodes)) * (rng.random((nodes, nodes)) < density))


@pytest.mark.parametrize(
    ("nodes", "queries", "density", "seeds", "alpha", "iterations"),
    [
        (1, 1, 1, 1, 0.9, 3),
        (300, 1, 0.01, 0.01, 0.9, 20),
        (37, 5, 0.3, 1, 0.5, 4),
        (50, 13, 0.03, 0.01, 1, 7),
        (33, 64, 0.1, 0.01, 0.9, 5),
        (21, 70, 0.2, 0.1, 0.9, 2),
        (9, 3, 0, 1, 0.9, 2),
        (9, 3, 0.5, 1, 0, 1),
        (9, 3, 0.5, 0.5, 0.9, 0),
        (9, 0, 0.5, 1, 0.9, 2),
    ],
)
def test_diffusion_matches_the_reference(gpu, nodes, queries, density, seeds, alpha, iterations):
    affinity, rng = graph(nodes, density, nodes), np.random.default_rng(queries)
    restart = rng.normal(size=(queries, nodes)) * (rng.random((queries, nodes)) < seeds)
    got = ops.diffuse(ops.DeviceGraph(affinity), gpu.cupy.asarray(restart), alpha, iterations).get()
    assert got.dtype == np.float32
    expected = reference.diffuse(affinity, restart, alpha, iterations)
    assert_allclose(got, expected, atol=1e-5, rtol=1e-5)


def test_diffusion_with_stored_zeros_and_tiny_weights(gpu):
    affinity = sparse.csr_array(([0, 1e-42, 1e-42], [1, 0, 2], [0, 1, 3, 3]), shape=(3, 3))
    got = ops.diffuse(ops.DeviceGraph(affinity), np.eye(3))
    assert_allclose(got, reference.diffuse(affinity, np.eye(3), 0.9, 20), 1e-6)


@pytest.mark.parametrize("shape", [(3, 16, 16), (1, 1, 7), (1, 23, 19)])
def test_heatmaps_are_blurred_and_resized_as_on_the_cpu(gpu, shape):
    grids = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    expected = ndimage.gaussian_filter(grids, (0, 1, 1))
    expected -= expected.min((1, 2), keepdims=True)
    expected /= expected.max((1, 2), keepdims=True)
    on_device = gpu.cupy.asarray(grids)
    assert_allclose(heatmaps.blurred(grids, 1), expected, atol=1e-5)
    assert_allclose(heatmaps.blurred(on_device, 1).get(), expected, atol=1e-5)
    resized = heatmaps.resized(on_device, 5, 31).get()
    assert_allclose(resized, heatmaps.resized(grids, 5, 31), atol=1e-5)
    assert (resized.min(), resized.max()) == (0, 1)


def test_a_flat_heatmap_is_zero_and_a_broken_one_is_nan(gpu):
    grids = np.full((3, 5, 6), 0.3, np.float32)
    grids[1:, 2, 3] = np.nan, np.inf
    got = heatmaps.blurred(gpu.cupy.asarray(grids), 1).get()
    assert not got[0].any()
    assert np.isnan(got[1:]).all()


@pytest.mark.parametrize(("candidates", "queries", "k"), [(1, 1, 1), (45, 300, 21), (13, 3, 13)])
def test_the_best_candidates_are_kept_and_ties_go_to_the_first(gpu, candidates, queries, k):
    scores = np.random.default_rng(0).integers(-9, 9, (candidates, queries)).astype(np.float32)
    best = BestCandidates(queries, k)
    for start in range(0, candidates, 11):
        best.consider(gpu.cupy.asarray(scores[start : start + 11]))
    expected = np.argsort(-scores.T, axis=1, kind="stable")[:, :k]
    assert_array_equal(best.positions.get(), expected)
    assert_array_equal(best.scores.get(), np.take_along_axis(scores.T, expected, 1))
