import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import tgir
from support import reference
from tgir import ops


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    nodes=st.integers(1, 80),
    queries=st.integers(0, 40),
    density=st.sampled_from([0, 0.02, 0.3]),
    seeds=st.sampled_from([0.03, 1]),
    alpha=st.sampled_from([0, 0.5, 0.9, 1]),
    iterations=st.integers(0, 20),
    seed=st.integers(0, 1000),
)
def test_matches_the_reference(nodes, queries, density, seeds, alpha, iterations, seed):
    rng = np.random.default_rng(seed)
    affinity = sparse.csr_array(rng.random((nodes, nodes)) * (rng.random((nodes, nodes)) < density))
    restart = rng.normal(size=(queries, nodes)) * (rng.random((queries, nodes)) < seeds)
    got = ops.diffuse(affinity, restart, alpha, iterations)
    assert got.dtype == np.float32
    assert_allclose(
        got, reference.diffuse(affinity, restart, alpha, iterations), atol=1e-5, rtol=1e-5
    )


def test_scores_follow_the_direction_of_edges():
    chain = sparse.csr_matrix([[0, 2, 0], [0, 0, 5], [0, 0, 0]])
    assert_allclose(ops.diffuse(chain, [[1, 0, 0]], 0.5, 2), [[0.5, 0.25, 0.25]])


def test_threaded_blocks_equal_single_queries():
    rng = np.random.default_rng(0)
    affinity = sparse.random_array((3000, 3000), density=0.004, format="csr", rng=rng)
    restart = np.eye(49, 3000)
    alone = np.concatenate([ops.diffuse(affinity, row[None]) for row in restart])
    assert_allclose(ops.diffuse(affinity, restart), alone, atol=1e-7)


def test_wide_indices_stored_zeros_and_tiny_weights():
    affinity = sparse.csr_array(([0, 1e-42, 1e-42], [1, 0, 2], [0, 1, 3, 3]), shape=(3, 3))
    affinity.indices = affinity.indices.astype(np.int64)
    restart = np.eye(3)
    assert_allclose(
        ops.diffuse(affinity, restart), reference.diffuse(affinity, restart, 0.9, 20), 1e-6
    )


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        ("indices", [0, 3, 2], "column indices"),
        ("indices", [0, -1, 2], "column indices"),
        ("indices", [0, 2**32 + 1, 2], "column indices"),
        ("indptr", [0, 2, 1, 3], "indptr"),
        ("indptr", [0, 1, 2, 9], "indptr"),
        ("indptr", [0, 1], "square"),
        ("data", [1, -1, 1], "non-negative"),
        ("data", [1, np.nan, 1], "finite"),
    ],
)
def test_a_broken_matrix_is_refused(field, values, message):
    affinity = sparse.eye_array(3, format="csr")
    setattr(affinity, field, np.array(values))
    with pytest.raises(tgir.Error, match=message):
        ops.diffuse(affinity, np.ones((1, 3)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"affinity": np.eye(3)}, "CSR"),
        ({"affinity": sparse.eye_array(3, 4, format="csr")}, "square"),
        ({"restart": np.ones(3)}, "restart must have shape"),
        ({"restart": np.full((1, 3), np.nan)}, "finite"),
        ({"alpha": 1.5}, "alpha"),
        ({"iterations": -1}, "iterations"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    valid = {"affinity": sparse.eye_array(3, format="csr"), "restart": np.ones((1, 3))}
    with pytest.raises(tgir.Error, match=message):
        ops.diffuse(**{**valid, **arguments})
