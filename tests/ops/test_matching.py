import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tgir
from support import reference
from tgir import ops

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@seeded
@given(
    pictures=st.integers(0, 5),
    ours=st.integers(1, 9),
    theirs=st.integers(1, 8),
    width=st.integers(1, 70),
    dtype=st.sampled_from(["f2", "f4", "f8"]),
    step=st.sampled_from([1, -2]),
    seed=st.integers(0, 1000),
)
def test_patches_match_the_reference(pictures, ours, theirs, width, dtype, step, seed):
    rng = np.random.default_rng(seed)
    query = rng.normal(size=(ours, width)).astype(np.float32)
    gallery = rng.normal(size=(pictures, theirs, width * abs(step))).astype(dtype)[..., ::step]
    distances, nearest = ops.match_patches(query, gallery)
    expected = reference.patch_distances(query, gallery)
    assert_allclose(distances, expected.min(2).mean(1), atol=2e-3)
    chosen = np.take_along_axis(expected, nearest[..., None], 2)[..., 0]
    assert_allclose(chosen, expected.min(2), atol=2e-3)


def test_a_picture_is_its_own_nearest_across_threads():
    gallery = reference.l2(np.random.default_rng(0).normal(size=(60, 30, 64))).astype(np.float16)
    distances, nearest = ops.match_patches(gallery[41], gallery)
    assert distances[41] < 1e-3 < 1 < np.delete(distances, 41).min()
    assert_array_equal(nearest[41], np.arange(30))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e30])
@pytest.mark.parametrize("patch", [0, 2, 4])
def test_a_bad_value_in_any_patch_is_refused(bad, patch):
    clean, spoilt = np.ones((2, 5, 9), np.float32), np.ones((2, 5, 9), np.float32)
    spoilt[1, patch, 8] = bad
    for query, gallery in ((clean[0], spoilt), (spoilt[1], clean)):
        with pytest.raises(tgir.InputError, match="NaN or infinity"):
            ops.match_patches(query, gallery)


@seeded
@given(count=st.sampled_from([0, 1, 7, 9000]), width=st.integers(0, 140), seed=st.integers(0, 99))
def test_city_block_matches_the_reference(count, width, seed):
    codes = np.random.default_rng(seed).integers(256, size=(count + 1, width), dtype=np.uint8)
    query, codes = codes[0], codes[:0:-1]
    assert_array_equal(ops.city_block(query, codes), reference.city_block(query, codes))


def test_the_farthest_codes_overflow_nothing():
    far = ops.city_block(np.zeros(5000, np.uint8), np.full((1, 5000), 255, np.uint8))
    assert far.tolist() == [150_000]


@pytest.mark.parametrize(
    ("operation", "query", "gallery", "message"),
    [
        (ops.match_patches, np.ones((2, 3)), np.ones((1, 2, 4)), "shape"),
        (ops.match_patches, np.ones(3), np.ones((1, 2, 3)), "shape"),
        (ops.match_patches, np.ones((2, 3)), np.ones((1, 0, 3)), "at least 1"),
        (ops.city_block, np.ones(3, "u1"), np.ones((2, 4), "u1"), "shape"),
        (ops.city_block, np.ones(3, "u1"), np.ones((2, 3)), "uint8"),
    ],
)
def test_bad_arguments_are_refused(operation, query, gallery, message):
    with pytest.raises(tgir.InputError, match=message):
        operation(query, gallery)


@seeded
@given(
    pictures=st.integers(0, 5),
    ours=st.integers(1, 9),
    theirs=st.integers(1, 40),
    words=st.integers(1, 7),
    step=st.sampled_from([1, -2]),
    seed=st.integers(0, 1000),
)
def test_cells_match_the_reference(pictures, ours, theirs, words, step, seed):
    rng = np.random.default_rng(seed)
    query = rng.integers(256, size=(ours, 8 * words), dtype=np.uint8)
    shape = pictures, theirs, 8 * words * abs(step)
    gallery = rng.integers(256, size=shape, dtype=np.uint8)[..., ::step]
    expected = np.unpackbits(query[None, :, None] ^ gallery[:, None], axis=-1).sum(-1)
    distances, nearest = ops.match_cells(query, gallery)
    assert_array_equal(distances, expected.min(2))
    assert_array_equal(nearest, expected.argmin(2))


def test_a_pictures_cells_are_their_own_nearest_across_threads():
    gallery = np.random.default_rng(0).integers(256, size=(20, 256, 48), dtype=np.uint8)
    distances, nearest = ops.match_cells(gallery[13], gallery)
    assert distances[13].max() == 0 < np.delete(distances, 13, 0).min()
    assert_array_equal(nearest[13], np.arange(256))


@pytest.mark.parametrize(
    ("query", "gallery", "dtype", "message"),
    [
        ((2, 8), (1, 2, 16), "u1", "shape"),
        ((2, 12), (1, 2, 12), "u1", "multiple of 8"),
        ((2, 8), (1, 0, 8), "u1", "at least 1"),
        ((2, 8), (1, 2, 8), "f4", "uint8"),
    ],
)
def test_bad_cells_are_refused(query, gallery, dtype, message):
    with pytest.raises(tgir.InputError, match=message):
        ops.match_cells(np.zeros(query, dtype), np.zeros(gallery, dtype))


@seeded
@given(
    ours=st.sampled_from([1, 7, 40, 256, 289]),
    theirs=st.sampled_from([1, 9, 64, 81]),
    words=st.sampled_from([1, 6]),
    most=st.sampled_from([1, 12, 256]),
    seed=st.integers(0, 1000),
)
def test_mutual_matches_agree_with_the_reference(ours, theirs, words, most, seed):
    rng = np.random.default_rng(seed)
    query = rng.integers(256, size=(ours, 8 * words), dtype=np.uint8)
    gallery = rng.integers(256, size=(3, theirs, 8 * words), dtype=np.uint8)
    penalties = rng.integers(most, size=(theirs, ours), dtype=np.uint8)
    plain = np.unpackbits(query[None, :, None] ^ gallery[:, None], axis=-1).sum(-1, dtype=int)
    forth, back = (plain + penalties.T).argmin(2), (plain + penalties.T).argmin(1)
    distances, nearest, is_mutual, reverse = ops.match_mutually(query, gallery, penalties)
    assert_array_equal(reverse, np.take_along_axis(plain, back[:, None], 1)[:, 0])
    assert_array_equal(nearest, forth)
    assert_array_equal(distances, np.take_along_axis(plain, forth[..., None], 2)[..., 0])
    assert_array_equal(is_mutual, np.take_along_axis(back, forth, 1) == np.arange(ours))


@pytest.mark.parametrize("theirs", [0x00, 0x11, 0x77, 0xFF])
@pytest.mark.parametrize("ours", [0x00, 0x11, 0xEE, 0xFF])
def test_mutual_matches_hold_at_the_greatest_distances_and_penalties(ours, theirs):
    query, gallery = np.full((200, 48), ours, "u1"), np.full((1, 67, 48), theirs, "u1")
    found = ops.match_mutually(query, gallery, np.full((67, 200), 255, "u1"))
    distances, nearest, is_mutual, reverse = found
    assert {*distances.ravel(), *reverse.ravel()} == {48 * (ours ^ theirs).bit_count()}
    assert not nearest.any()
    assert np.flatnonzero(is_mutual).tolist() == [0]


@seeded
@given(side=st.integers(1, 7), seed=st.integers(0, 1000))
def test_coherence_agrees_with_the_reference(side, seed):
    rng = np.random.default_rng(seed)
    nearest, linear = rng.integers(side**2, size=(2, side, side)), rng.normal(size=(2, 2, 2))
    is_mutual = rng.random(nearest.shape) < 0.7
    places = np.stack(np.divmod(np.arange(side**2), side)[::-1], axis=1)
    steps = places[None] - places[:, None]
    for at, found in enumerate(ops.coherence(nearest, is_mutual, linear)):
        matches = places[nearest[at].ravel()]
        moves = matches[None] - matches[:, None]
        errors = ((moves - steps @ linear[at].T) ** 2).sum(2)
        fits = (1 - errors / (4 * max(1, abs(np.linalg.det(linear[at]))))).clip(min=0)
        shares = (fits * moves.any(2) * (abs(steps).max(2) <= 2)).sum(1) / 24
        assert_allclose(found.ravel(), shares * is_mutual[at].ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("penalties", "message"), [(np.zeros((2, 3), "u1"), "shape"), (np.zeros((3, 2)), "uint8")]
)
def test_bad_penalties_are_refused(penalties, message):
    with pytest.raises(tgir.InputError, match=message):
        ops.match_mutually(np.zeros((2, 8), "u1"), np.zeros((1, 3, 8), "u1"), penalties)


@pytest.mark.parametrize(
    ("nearest", "is_mutual", "linear", "message"),
    [
        ([[[0, 1]]], [[[1, 1]]], [np.eye(2)], "shape"),
        ([[[0]]], [[1]], [np.eye(2)], "shape"),
        ([[[0]]], [[[1]]], np.eye(2), "shape"),
        ([[[1]]], [[[1]]], [np.eye(2)], "must lie"),
        ([[[0]]], [[[1]]], [np.full((2, 2), np.nan)], "must lie"),
    ],
)
def test_bad_matches_are_refused(nearest, is_mutual, linear, message):
    with pytest.raises(tgir.InputError, match=message):
        ops.coherence(nearest, is_mutual, linear)
