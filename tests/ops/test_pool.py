import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tgir
from support import reference
from support.feature_maps import LAYOUTS, maps
from tgir import ops

every_method = pytest.mark.parametrize("method", ops.POOLINGS)


@every_method
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    "shape",
    [(2, 1, 1, 1), (2, 37, 1, 19), (1, 5, 23, 1), (3, 67, 7, 5), (2, 1, 6, 6), (2, 64, 16, 16)],
    ids=str,
)
def test_every_layout_matches_the_reference(method, dtype, shape):
    features, heatmap = maps(shape)
    features = features.astype(dtype)
    expected = reference.pool(features, method, heatmap, 0.5)
    for name, layout in LAYOUTS.items():
        got = ops.pool(layout(features), method, heatmap, 0.5)
        assert got.dtype == np.float32
        assert_allclose(got, expected, atol=1e-5, err_msg=name)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(3, 70), st.integers(1, 20), st.integers(1, 20)),
    method=st.sampled_from(ops.POOLINGS),
    layout=st.sampled_from(list(LAYOUTS)),
    dtype=st.sampled_from([np.float32, np.float16]),
    beta=st.sampled_from([0, 0.1, 1, 100]),
    seed=st.integers(0, 1000),
)
def test_random_shapes_match_the_reference(shape, method, layout, dtype, beta, seed):
    features, heatmap = maps(shape, seed)
    features = features.astype(dtype)
    got = ops.pool(LAYOUTS[layout](features), method, heatmap, beta)
    assert_allclose(got, reference.pool(features, method, heatmap, beta), atol=2e-5)


@every_method
@pytest.mark.parametrize("layout", ["channel-first", "channel-last"])
def test_zero_and_negative_maps(method, layout):
    features = np.zeros((2, 19, 3, 7), np.float32)
    features[1] = -1 - np.abs(maps(features.shape)[0][1])
    got = ops.pool(LAYOUTS[layout](features), method)
    assert not got[0].any()
    assert_allclose(got, reference.pool(features, method), atol=1e-6)


@every_method
def test_no_guidance_is_exactly_unguided(method):
    features, heatmap = maps((2, 33, 5, 6))
    plain = ops.pool(features, method)
    assert_array_equal(ops.pool(features, method, heatmap, 0.0), plain)
    assert_array_equal(ops.pool(features, method, np.zeros_like(heatmap), 0.5), plain)
    assert not np.allclose(ops.pool(features, method, heatmap, 0.5), plain, atol=1e-3)


@every_method
def test_a_threaded_batch_equals_its_maps_alone(method):
    features, heatmap = maps((24, 200, 14, 14))
    alone = [
        ops.pool(x[None], method, h[None], 1.0)[0] for x, h in zip(features, heatmap, strict=True)
    ]
    assert_array_equal(ops.pool(features, method, heatmap, 1.0), alone)


@pytest.mark.parametrize("p", [0.5, 1, 2.5, 3, 12])
@pytest.mark.parametrize("scale", [1e-18, 1, 1e18])
@pytest.mark.parametrize("layout", ["channel-first", "channel-last"])
def test_gem_holds_at_any_exponent_and_scale(p, scale, layout):
    features, heatmap = maps((2, 35, 5, 7))
    got = ops.pool(LAYOUTS[layout](features * scale), "gem", heatmap, 0.5, p=p)
    assert_allclose(got, reference.pool(features, "gem", heatmap, 0.5, p=p), atol=1e-5)


def test_spoc_takes_a_sigma_or_a_dataset_prior():
    features, heatmap = maps((4, 20, 6, 9))
    prior = features.sum((0, 1))
    for option in ({"sigma": 0.8}, {"prior": prior / np.linalg.norm(prior)}):
        expected = reference.pool(features, "spoc", heatmap, 0.5, **option)
        assert_allclose(ops.pool(features, "spoc", heatmap, 0.5, **option), expected, atol=1e-5)


def test_rmac_counts_the_regions_that_cover_a_cell():
    features = np.zeros((1, 2, 12, 12), np.float32)
    features[0, 0] = 1e-6
    features[0, 1, 0, 0] = 1
    # Of 1 + 1 + 4 + 9 regions, one on each level holds the corner.
    assert_allclose(ops.pool(features, "rmac")[0], reference.l2(np.array([11, 4])), atol=1e-5)


def test_every_finite_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = np.sort(values[np.isfinite(values)]).reshape(-1, 32, 1, 1)
    assert_array_equal(ops.pool(values), ops.pool(values.astype(np.float32)))


@pytest.mark.parametrize("layout", ["channel-first", "channel-last", "every-other"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_maps_are_not_copied(layout, dtype):
    features, heatmap = maps((4, 256, 16, 16))
    features = LAYOUTS[layout](features.astype(dtype))
    tracemalloc.start()
    ops.pool(features, "gem", heatmap, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 10


def test_other_dtypes_and_empty_batches():
    features, _ = maps((2, 8, 3, 3))
    for dtype in (np.float64, ">f4"):
        assert_array_equal(ops.pool(features.astype(dtype)), ops.pool(features))
    assert ops.pool(features[:0]).shape == (0, 8)


@every_method
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_non_finite_features_are_refused(method, bad):
    features, _ = maps((2, 21, 3, 5))
    features[1, 20, 2, 4] = bad
    for layout in LAYOUTS.values():
        for dtype in (np.float32, np.float16):
            with pytest.raises(tgir.Error, match="NaN or infinity"):
                ops.pool(layout(features.astype(dtype)), method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": np.ones((3, 4, 5))}, "shape"),
        ({"features": np.ones((1, 3, 0, 5))}, "shape"),
        ({"features": np.ones((1, 3, 4, 5), complex)}, "complex"),
        ({"method": "mean"}, "no method"),
        ({"heatmap": np.ones((1, 5, 4))}, "heatmap must have shape"),
        ({"heatmap": np.full((1, 4, 5), 2)}, r"\[0, 1\]"),
        ({"heatmap": np.full((1, 4, 5), np.nan)}, r"\[0, 1\]"),
        ({"beta": -1}, "beta"),
        ({"method": "gem", "p": 0}, "p must"),
        ({"method": "spoc", "sigma": 0}, "sigma must"),
        ({"method": "spoc", "prior": np.ones((5, 4))}, "prior must"),
        ({"sigma": 1}, "belong to 'spoc'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(tgir.Error, match=message):
        ops.pool(**{"features": np.ones((1, 3, 4, 5), np.float32), **arguments})


def test_the_path_is_the_one_asked_for(simd, monkeypatch):
    assert ops.simd_path() == simd
    monkeypatch.setenv("TGIR_SIMD", "avx9000")
    with pytest.raises(tgir.Error, match="no SIMD path"):
        ops.pool(np.ones((1, 1, 1, 1)))
