import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tgir
from support import reference
from tgir import ops


def inputs(queries, pictures, regions, width, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.standard_normal((queries, width), np.float32),
        rng.integers(256, size=(pictures, regions, width // 4), dtype=np.uint8),
        rng.uniform(-0.1, 1, (pictures, regions)).astype(np.float16),
    )


def assert_matches_the_reference(queries, codes, scales):
    largest = abs(queries).max(1, keepdims=True).astype(np.float64)
    rounded = np.rint(queries.astype(np.float64) * 127 / largest)
    scores = reference.region_scores(rounded, codes, scales).astype(np.float32)
    best, region = ops.match_regions(queries, codes, scales)
    assert (best.dtype, region.dtype) == (np.float32, np.int32)
    assert_array_equal(region, scores.argmax(2))
    assert_array_equal(best, scores.max(2) * (largest / 127).astype(np.float32))


@pytest.mark.parametrize("width", [4, 32, 60, 64, 128, 132, 256, 768])
@pytest.mark.parametrize("regions", [1, 7, 32, 37])
def test_the_best_regions_are_exactly_the_references(regions, width):
    assert_matches_the_reference(*inputs(3, 20, regions, width))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    sizes=st.tuples(st.integers(1, 5), st.integers(1, 9), st.integers(1, 50)),
    quarter=st.integers(1, 140),
    seed=st.integers(0, 1000),
)
def test_random_shapes_match_the_reference(sizes, quarter, seed):
    assert_matches_the_reference(*inputs(*sizes, 4 * quarter, seed))


@pytest.mark.parametrize("threads", ["1", "5"])
def test_a_gallery_of_many_runs_matches_on_any_number_of_threads(threads, monkeypatch):
    monkeypatch.setenv("TGIR_THREADS", threads)
    assert_matches_the_reference(*inputs(4, 700, 32, 128))


@pytest.mark.parametrize("width", [64, 128, 256, 768])
def test_the_largest_sums_do_not_saturate(width):
    codes = np.full((2, 32, width // 4), 255, np.uint8)
    codes[1] = 0
    queries = np.array([[1] * width, [-1] * width], np.float32)
    best, _ = ops.match_regions(queries, codes, np.ones((2, 32), np.float16))
    assert_allclose(best, 1.5 * width * np.array([[1, -1], [-1, 1]]), 1e-6)


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_rounding_the_query_changes_a_score_little(size):
    queries, codes, scales = inputs(2, 50, 32, 768)
    exact = reference.region_scores(queries * size, codes, scales)
    best, _ = ops.match_regions(queries * size, codes, scales)
    assert_allclose(best, exact.max(2), atol=0.06 * exact.std())


def test_ties_go_to_the_first_region():
    codes = np.zeros((36, 37, 32), np.uint8)
    for first in range(36):
        codes[first, first:] = 255
    _, region = ops.match_regions(np.ones((1, 128)), codes, np.ones((36, 37), np.float16))
    assert region[0].tolist() == list(range(36))


def test_a_query_of_zeros_scores_zero_in_the_first_region():
    queries, codes, scales = inputs(1, 3, 11, 128)
    best, region = ops.match_regions(0 * queries, codes, scales)
    assert not best.any()
    assert not region.any()


@pytest.mark.parametrize(("pictures", "regions", "width"), [(130, 32, 128), (11_000, 1, 48)])
def test_nothing_is_read_past_the_end_of_read_only_codes(pictures, regions, width):
    queries, codes, scales = inputs(1, pictures, regions, width)
    size = -(-codes.size // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(pages.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    at_the_edge = pages[size - codes.size : size].reshape(codes.shape)
    at_the_edge[:] = codes
    at_the_edge.flags.writeable = False
    assert_matches_the_reference(queries, at_the_edge, scales)


def test_strided_and_empty_arguments():
    queries, codes, scales = inputs(4, 10, 8, 64)
    assert_matches_the_reference(queries[::2].astype(float), codes[::-2, :5], scales[::-2, :5])
    assert ops.match_regions(queries[:0], codes, scales)[0].shape == (0, 10)
    assert ops.match_regions(queries, codes[:0], scales[:0])[1].shape == (4, 0)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("argument", "message"), [(0, "must be finite"), (2, "NaN or infinity")])
def test_non_finite_values_are_refused(argument, message, bad):
    arguments = inputs(2, 3, 11, 128)
    arguments[argument][-1, -1] = bad
    with pytest.raises(tgir.InputError, match=message):
        ops.match_regions(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"queries": np.ones(8)}, "must have shape"),
        ({"queries": np.ones((1, 9))}, "must have shape"),
        ({"queries": np.full((1, 8), 3e38)}, "overflows"),
        ({"codes": np.ones((3, 5, 2), np.int64)}, "codes must be uint8"),
        ({"scales": np.ones((3, 5), np.float32)}, "float16"),
        ({"scales": np.ones((3, 4), np.float16)}, "must have shape"),
        ({"codes": np.ones((3, 0, 2), np.uint8), "scales": np.ones((3, 0), "f2")}, "R must be"),
        ({"codes": np.ones((3, 5, 0), np.uint8), "queries": np.ones((1, 0))}, "D from 4"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    valid = {
        "queries": np.ones((1, 8)),
        "codes": np.zeros((3, 5, 2), np.uint8),
        "scales": np.ones((3, 5), np.float16),
    }
    with pytest.raises(tgir.InputError, match=message):
        ops.match_regions(**valid | arguments)
