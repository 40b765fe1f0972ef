import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import tgir
from support import reference
from tgir import ops
from tgir.ops.diffusion import LARGE_NODES, csr_arrays, diffuse_near
from tgir_bench.diffusion import grouped_graph, restarts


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


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    nodes=st.integers(1, 80),
    density=st.sampled_from([0, 0.02, 0.3]),
    iterations=st.integers(0, 20),
    seed=st.integers(0, 1000),
)
def test_a_local_walk_on_a_sum_of_graphs_matches_the_reference(nodes, density, iterations, seed):
    rng = np.random.default_rng(seed)
    whole, part = (
        sparse.random_array((n, n), density=density, rng=rng) for n in (nodes, nodes // 2 + 1)
    )
    graphs = [csr_arrays(whole.tocsr()), csr_arrays(part.tocsr())]
    part.resize(whole.shape)
    seeds, weights = rng.integers(nodes, size=3), rng.normal(size=3).astype(np.float32)
    restart, got = np.bincount(seeds, weights, nodes)[None], np.zeros(nodes)
    reached, got[reached] = diffuse_near(graphs, None, seeds, weights, 0.9, iterations)
    expected = reference.diffuse((whole + part).tocsr(), restart, 0.9, iterations)[0]
    assert_allclose(got, expected, atol=2e-4)


def test_a_large_graph_is_read_only_near_the_seeds():
    affinity = grouped_graph(LARGE_NODES)
    restart = restarts(affinity, 4)
    exact, local = ops.diffuse(affinity, restart, exact=True), ops.diffuse(affinity, restart)
    assert_allclose(local, exact, atol=1e-4)
    for ours, right in zip(local, exact, strict=True):
        assert np.isin(np.argsort(-right)[:100], np.argsort(-ours)[:100]).sum() >= 99
        assert np.count_nonzero(ours) < np.count_nonzero(right) / 2

    affinity.indices[affinity.indptr[restart[0].argmax()]] = LARGE_NODES
    with pytest.raises(tgir.Error, match="column indices"):
        ops.diffuse(affinity, restart)
