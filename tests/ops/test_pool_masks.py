import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tgir
from support import reference
from support.feature_maps import LAYOUTS, MASK_KINDS, maps, masks_for
from tgir import ops

every_kind = pytest.mark.parametrize("kind", MASK_KINDS)
tokens = LAYOUTS["channel-last"]


@every_kind
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((2, 1, 1, 1), 1),
        ((2, 37, 1, 19), 3),
        ((1, 5, 23, 1), 7),
        ((2, 67, 7, 11), 70),
        ((1, 1, 9, 9), 64),
        ((1, 192, 16, 16), 32),
    ],
    ids=str,
)
def test_every_layout_gives_the_same_means_as_the_reference(kind, dtype, shape, count):
    features = maps(shape)[0].astype(dtype)
    masks = masks_for(features, count, kind)
    means = ops.pool_masks(features, masks)
    assert means.dtype == np.float32
    assert_allclose(means, reference.pool_masks(features, masks), atol=2e-6)
    for name, layout in LAYOUTS.items():
        assert_array_equal(ops.pool_masks(layout(features), masks), means, err_msg=name)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 140), st.integers(1, 14), st.integers(1, 14)),
    count=st.integers(1, 70),
    kind=st.sampled_from(MASK_KINDS),
    layout=st.sampled_from(list(LAYOUTS)),
    dtype=st.sampled_from([np.float32, np.float16]),
    seed=st.integers(0, 1000),
)
def test_random_shapes_match_the_reference(shape, count, kind, layout, dtype, seed):
    features = maps(shape, seed)[0].astype(dtype)
    masks = masks_for(features, count, kind, seed)
    got = ops.pool_masks(LAYOUTS[layout](features), LAYOUTS[layout](masks))
    assert_allclose(got, reference.pool_masks(features, masks), atol=2e-6)


@every_kind
def test_a_mean_depends_on_neither_batch_nor_threads_nor_other_masks(kind, monkeypatch):
    features = tokens(maps((24, 200, 14, 14))[0])
    masks = masks_for(features, 13, kind)
    monkeypatch.setenv("TGIR_THREADS", "5")
    together = ops.pool_masks(features, masks)
    monkeypatch.setenv("TGIR_THREADS", "1")
    assert_array_equal(ops.pool_masks(features, masks), together)
    assert_array_equal(ops.pool_masks(features[7:8], masks[7:8, 5:6]), together[7:8, 5:6])


def test_one_mask_of_heatmap_weights_points_where_guided_sum_pooling_does():
    features, heatmap = maps((3, 50, 6, 7))
    means = ops.pool_masks(features, 1 + 0.5 * heatmap[:, None])
    assert_allclose(reference.l2(means[:, 0]), ops.pool(features, "sum", heatmap, 0.5), atol=1e-6)


@every_kind
def test_an_empty_mask_gives_zeros(kind):
    features = tokens(maps((2, 50, 6, 7))[0])
    masks = masks_for(features, 9, kind)
    masks[0, 0] = masks[0, 6] = masks[1] = 0
    got = ops.pool_masks(features, masks)
    assert not got[0, [0, 6]].any()
    assert not got[1].any()


@pytest.mark.parametrize("weight", [1e-42, 1e-20, 1e30])
@pytest.mark.parametrize("scale", [1e-20, 1e37])
def test_means_hold_at_any_scale(weight, scale):
    features = abs(maps((1, 30, 9, 9))[0]) * np.float32(scale)
    masks = masks_for(features, 5, "soft") * np.float32(weight)
    assert_allclose(ops.pool_masks(features, masks), reference.pool_masks(features, masks), 1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_maps_are_not_copied(dtype):
    features = tokens(maps((4, 256, 16, 16))[0].astype(dtype))
    masks = masks_for(features, 4, "partition")
    tracemalloc.start()
    ops.pool_masks(features, masks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 10


def test_other_dtypes_and_empty_batches():
    features = maps((2, 8, 3, 3))[0]
    masks = masks_for(features, 3, "partition")
    expected = ops.pool_masks(features, masks)
    for dtype in (bool, np.uint8, np.float16, np.float64):
        assert_array_equal(ops.pool_masks(features.astype(">f8"), masks.astype(dtype)), expected)
    assert ops.pool_masks(features[:0], masks[:0]).shape == (0, 3, 8)


@every_kind
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("is_covered", [True, False])
def test_non_finite_features_are_refused_even_under_no_mask(kind, bad, is_covered):
    features = maps((2, 21, 3, 5))[0]
    features[1, 20, 2, 4] = bad
    masks = masks_for(features, 6, kind)
    masks[1, :, 2, 4] = 0
    masks[1, 5, 2, 4] = is_covered
    for layout in LAYOUTS.values():
        for dtype in (np.float32, np.float16):
            with pytest.raises(tgir.InputError, match="NaN or infinity"):
                ops.pool_masks(layout(features.astype(dtype)), masks)


@pytest.mark.parametrize("bad", [-1e-9, np.nan, np.inf, -np.inf, 3e38])
def test_invalid_weights_are_refused(bad):
    masks = np.ones((2, 70, 3, 7), np.float32)
    masks[1, 69, 2, 5:] = bad
    with pytest.raises(tgir.InputError, match="pool_masks: mask weights must"):
        ops.pool_masks(np.ones((2, 3, 3, 7), np.float32), masks)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": np.ones((3, 4, 5))}, "features must have shape"),
        ({"features": np.ones((1, 0, 4, 5))}, "features must have shape"),
        ({"features": np.ones((1, 3, 4, 5), complex)}, "complex"),
        ({"masks": np.ones((1, 4, 5))}, "masks must have shape"),
        ({"masks": np.ones((1, 0, 4, 5))}, "masks must have shape"),
        ({"masks": np.ones((2, 2, 4, 5))}, "masks must have shape"),
        ({"masks": np.ones((1, 2, 5, 4))}, "masks must have shape"),
        ({"masks": np.ones((1, 2, 4, 5), complex)}, "complex"),
        ({"masks": None}, "pool_masks"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    valid = {"features": np.ones((1, 3, 4, 5), np.float32), "masks": np.ones((1, 2, 4, 5))}
    with pytest.raises(tgir.InputError, match=message):
        ops.pool_masks(**valid | arguments)
