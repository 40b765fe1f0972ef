import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import tgir
from tgir import ops


def packed(bits):
    """Lay out bits shaped (pictures, planes) in blocks, with ones as padding."""
    padded = np.pad(bits, [(0, -len(bits) % 512), (0, 0)], constant_values=1)
    blocks = padded.reshape(-1, 512, bits.shape[1]).transpose(0, 2, 1)
    return np.packbits(blocks, axis=-1, bitorder="little")


def totals(weights, bits, most):
    sizes = abs(weights.astype(np.float64))
    limit = max(np.sort(sizes)[-min(most, len(sizes))], sizes.max() / 128)
    powers = [max([0, *(2**n for n in range(8) if 0 < limit * 2**n <= size)]) for size in sizes]
    return bits @ (np.sign(weights) * powers)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    pictures=st.sampled_from([0, 1, 511, 513, 20_000]),
    planes=st.sampled_from([1, 5, 33, 300]),
    most=st.sampled_from([1, 4, 100, 1000]),
    k=st.sampled_from([1, 7, 600]),
    spread=st.sampled_from([0, 1, 5]),
    share=st.sampled_from([None, 0, 0.01, 0.7]),
    has_spans=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_best_match_the_reference(pictures, planes, most, k, spread, share, has_spans, seed):
    rng = np.random.default_rng(seed)
    bits, rows = rng.integers(2, size=(pictures, planes)), rng.permutation(pictures)
    weights = rng.integers(-1, 2, (3, planes)) * np.exp(spread * rng.normal(size=(3, planes)))
    weights = weights.astype(np.float32)
    allowed = None if share is None else rng.random(pictures) < share
    spans = np.sort(rng.integers(pictures + 1, size=(3, 2, 2))) if has_spans else None

    found = ops.best_by_planes(
        weights, packed(bits), rows, k, most=most, allowed=allowed, spans=spans
    )

    for query, own in enumerate(found):
        places = np.argsort(-totals(weights[query], bits, most), kind="stable")
        if has_spans:
            touched = np.concatenate([np.arange(*span) // 512 for span in spans[query]])
            places = places[np.isin(places // 512, touched)]
        expected = [row for row in rows[places] if allowed is None or allowed[row]]
        assert own.tolist() == [*expected, *[-1] * k][:k]


def test_the_highest_possible_total_overflows_nothing():
    bits, weights = np.ones((2, 65_535), np.uint8), np.ones((1, 65_535))
    bits[0, 1], weights[0, 0] = 0, 1e-9
    found = ops.best_by_planes(weights, packed(bits), [0, 1], 2, most=65_535)
    assert_array_equal(found, [[1, 0]])


def test_a_number_out_of_range_is_never_allowed():
    planes = np.zeros((1, 1, 64), np.uint8)
    found = ops.best_by_planes([[1]], planes, [-5, 1, 9], 3, most=1, allowed=[True] * 3)
    assert_array_equal(found, [[1, -1, -1]])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"weights": np.ones((1, 3))}, "shape"),
        ({"weights": [[1, np.nan]]}, "finite"),
        ({"rows": np.arange(513)}, "shape"),
        ({"planes": np.zeros((1, 2, 64))}, "uint8"),
        ({"k": 0}, "at least 1"),
        ({"most": 0}, "at least 1"),
        ({"allowed": [True]}, "allowed"),
        ({"spans": [[[0, 5]]]}, "spans must lie"),
        ({"spans": [[0, 2]]}, "spans must have"),
    ],
)
def test_bad_arguments_are_refused(wrong, message):
    planes = np.zeros((1, 2, 64), np.uint8)
    right = {"weights": np.ones((1, 2)), "planes": planes, "rows": np.arange(4), "k": 1, "most": 1}
    with pytest.raises(tgir.InputError, match=message):
        ops.best_by_planes(**right | wrong)
