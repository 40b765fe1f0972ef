"""Clustering and quantising regions, against short references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from tgir.describe.clustering import clustering_graph
from tgir.describe.regions import StoredRegions, quantised
from tgir.runtimes import select_runtime


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def clustered(tokens, count):
    _, side, _, width = tokens.shape
    graph = clustering_graph(side, width, count)
    return select_runtime("cpu").load(graph).run(tokens=np.float32(tokens))


@pytest.mark.parametrize(("side", "width", "count"), [(4, 8, 2), (5, 12, 7), (16, 20, 32)])
def test_the_masks_are_a_round_of_k_means_from_the_farthest_seeds(side, width, count):
    tokens = np.random.default_rng(side).normal(3, size=(2, side, side, width))
    found = clustered(tokens, count)
    for grid, masks, labels in zip(tokens, found["masks"], found["labels"], strict=True):
        units = unit(grid - grid.mean((0, 1))).reshape(-1, width)
        seeds = [side // 2 * side + side // 2]
        while len(seeds) < count:
            seeds.append((units[seeds] @ units.T).max(0).argmin())
        centroids = unit(softmax(10 * units[seeds] @ units.T, axis=0) @ units)
        expected = softmax(10 * centroids @ units.T, axis=0).reshape(count, side, side)
        assert_allclose(masks, expected, atol=1e-4)
        assert_array_equal(labels, expected.argmax(0))


def test_one_odd_cell_gets_a_region_of_its_own():
    rng = np.random.default_rng(0)
    sky, ground, tower = rng.normal(size=(3, 32))
    tokens = (
        np.where(np.arange(16)[:, None, None] < 8, sky, ground) + rng.normal(size=(16, 16, 32)) / 9
    )
    tokens[2, 13] = tower
    (labels,) = clustered(tokens[None], 4)["labels"]
    assert np.count_nonzero(labels == labels[2, 13]) == 1


def test_a_flat_picture_has_even_masks():
    assert_allclose(clustered(np.ones((1, 4, 4, 8)), 4)["masks"], 1 / 4)


@pytest.mark.parametrize("width", [32, 768])
def test_codes_keep_a_vectors_product_with_itself(width):
    vectors = np.random.default_rng(0).standard_normal((3, 5, width), np.float32) / 40
    vectors[0, 0] = 0
    regions = StoredRegions(np.zeros((3, width), np.float16), *quantised(vectors))
    decoded = regions.residuals()
    assert regions.codes.shape == (3, 5, width // 4)
    assert_allclose((decoded * vectors).sum(2), (vectors**2).sum(2), rtol=1e-3)
    assert (unit(decoded[1:]) * unit(vectors[1:])).sum(2).mean() > 0.93
    products = np.einsum("qc,nrc->qnr", vectors[1], decoded)
    assert_allclose(regions.products(vectors[1]), products, atol=products.max() / 100)
    assert_array_equal(regions.best(vectors[1])[1][:, 1], range(5))
