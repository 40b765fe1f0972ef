import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.reference import l2
from tgir.progress import silent
from tgir.recipe import DiffusionSettings
from tgir.search import ranking
from tgir.search.graph import NeighbourGraph
from tgir.search.sought import Likeness
from tgir.search.vectors import Vectors
from tgir.search.whitening import MEAN_PRIOR, Whitening


def clustered(count, dimensions, group=2):
    rng = np.random.default_rng(count)
    centres = rng.normal(size=(count, dimensions))[np.arange(count) // group]
    return l2(1 + centres + 0.6 * rng.normal(size=centres.shape)).astype(np.float32)


def vectors_of(rows):
    return Vectors(iter(np.array_split(rows, 3)), len(rows))


FITS = pytest.mark.parametrize(
    "fit",
    [partial(Whitening.fit, shrinkage=10), partial(Whitening.fit_on_neighbours, shrinkage=1)],
    ids=["gentle", "neighbours"],
)


@FITS
@pytest.mark.parametrize("count", [1, 2, 3, 4, 20, 255, 256, 257, 2000])
def test_whitening_keeps_pairs_together_at_any_size(fit, count):
    gallery = clustered(count, 256)
    whitened = fit(gallery).apply(gallery)
    assert_allclose(np.linalg.norm(whitened, axis=1), 1, atol=1e-5)
    pairs = count // 2 * 2
    assert ((whitened[:pairs:2] * whitened[1:pairs:2]).sum(1) > 0.5).all()


@FITS
def test_whitening_survives_identical_pictures(fit):
    gallery = clustered(1, 64).repeat(50, 0)
    assert_allclose(fit(gallery).apply(gallery), gallery, atol=1e-4)


@pytest.mark.parametrize("count", [12, 400])
def test_whitening_matches_its_definition(count):
    gallery = clustered(count, 24).astype(np.float64)
    variances, axes = np.linalg.eigh(np.cov(gallery.T))
    e = 0.01 * variances.sum() / min(24, count - 1)
    centred = gallery - gallery.sum(0) / (count + MEAN_PRIOR)
    expected = l2(centred @ axes / np.sqrt(variances + e) @ axes.T)
    gallery = gallery.astype(np.float32)
    assert_allclose(Whitening.fit(gallery, 0.01).apply(gallery), expected, atol=1e-3)


def test_whitening_on_neighbours_matches_its_definition():
    gallery = clustered(200, 24, group=5)
    centred = l2(gallery - gallery.sum(0) / (200 + MEAN_PRIOR))
    differences = centred - centred[(centred @ centred.T - 2 * np.eye(200)).argmax(1)]
    variances, axes = np.linalg.eigh(np.cov(differences.T))
    expected = l2(centred @ axes / np.sqrt(variances + variances.mean()) @ axes.T)
    assert_allclose(Whitening.fit_on_neighbours(gallery, 1).apply(gallery), expected, atol=1e-3)


def test_closeness_matches_a_dense_walk_on_mutual_neighbours():
    rows, settings = clustered(90, 16, group=9), DiffusionSettings(neighbours=6)
    cosines = (rows @ rows.T).astype(np.float64)
    np.fill_diagonal(cosines, -1)
    near = cosines >= np.sort(cosines)[:, [-6]]
    affinity = (near & near.T) * cosines.clip(0) ** 3
    transition = affinity / affinity.sum(1, keepdims=True).clip(1e-30)
    seeds, seed_cosines = np.array([3, 40]), np.float32([0.9, 0.5])
    restart = np.zeros(90)
    restart[seeds] = seed_cosines**3 / (seed_cosines**3).sum()
    walk = restart
    for _ in range(20):
        walk = 0.9 * transition @ walk + 0.1 * restart

    graph = NeighbourGraph.build(vectors_of(rows), settings, silent)
    assert_allclose(graph.closeness(seeds, seed_cosines, settings), walk**0.25, atol=1e-4)


def test_the_graph_needs_no_square_array():
    count = 12_000
    vectors = vectors_of(clustered(count, 8))
    tracemalloc.start()
    graph = NeighbourGraph.build(vectors, DiffusionSettings(), silent)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(graph.arrays["data"]) > count
    assert peak < count * count / 4


@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("share", [0, 0.02, 1])
def test_pruned_ranking_equals_scoring_everything(k, share):
    rng, rows = np.random.default_rng(k), clustered(300, 16)
    bonus = (rng.random(300) ** 8).astype(np.float32)
    allowed = rng.random(300) < share
    likeness = Likeness(vectors_of(rows), rows[[0, 9, 50]], handicap=0.1)
    scores = 0.5 * (rows @ rows[[0, 9, 50]].T - [0, 0.1, 0.1]).max(1) + bonus
    expected = [at for at in np.argsort(-scores) if allowed[at]][:k]
    found = ranking._likeness_plus_bonus(likeness, 0.5, bonus, allowed, k)
    assert found.positions.tolist() == expected
    assert_allclose(found.scores, scores[expected], atol=1e-5)
