import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tgir
from tgir import ops


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 11), st.integers(1, 130), st.integers(1, 70), st.integers(0, 60))
def test_matches_the_reference(count, length, width, chosen):
    rng = np.random.default_rng(length)
    queries = rng.standard_normal((count, width), np.float32)
    table = rng.standard_normal((length, width)).astype(np.float16)
    rows = rng.integers(length, size=(count, chosen))
    everything = ops.products(queries, table)
    assert_allclose(everything, queries @ table.astype(np.float64).T, atol=1e-4)
    assert_array_equal(ops.products(queries, table, rows), np.take_along_axis(everything, rows, 1))
    assert_array_equal(ops.products(queries, table, rows.ravel()), everything[:, rows.ravel()])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": np.ones((3, 4))}, "float16"),
        ({"queries": np.ones((2, 5))}, "shape"),
        ({"rows": [3]}, "rows must lie"),
        ({"rows": [-1]}, "rows must lie"),
        ({"rows": [[0]] * 3}, "rows must have shape"),
        ({"rows": [0.5]}, "cast"),
        ({"queries": np.full((2, 4), np.nan)}, "finite"),
        ({"queries": np.zeros((2, 4)), "table": np.full((3, 4), np.inf, np.float16)}, "finite"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    valid = {"queries": np.ones((2, 4)), "table": np.ones((3, 4), np.float16)}
    with pytest.raises(tgir.Error, match=message):
        ops.products(**{**valid, **arguments})
