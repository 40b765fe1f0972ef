import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.galleries import dense_links, gallery_of
from support.reference import dense_walk, knn_affinity, l2
from tgir.search.candidates import Candidates, Cosine, Scanned
from tgir.search.fit.whitening import MEAN_PRIOR, Whitening
from tgir.search.gallery.graph import KnnGraph, walk


def clustered(count, dimensions, group=2):
    rng = np.random.default_rng(count)
    centres = rng.normal(size=(count, dimensions))[np.arange(count) // group]
    return l2(1 + centres + 0.6 * rng.normal(size=centres.shape)).astype(np.float32)


def in_float16(rows):
    return rows.astype(np.float16).astype(np.float32)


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


@pytest.mark.parametrize("mutual", [True, False])
def test_diffusion_matches_a_dense_walk(mutual):
    rows, seeds = in_float16(clustered(90, 16, group=9)), np.array([3, 40])
    gallery, restart = gallery_of(rows, KnnGraph(6, 3, mutual, mutual)), np.zeros(90, np.float32)
    restart[seeds] = 0.8, 0.2
    expected = dense_walk(knn_affinity(rows, 6, 3, mutual), restart, inwards=mutual)
    reached, scores = walk(gallery, seeds, restart[seeds], 0.9, 20, mutual)
    assert_allclose(np.bincount(reached, scores, len(gallery)), expected, atol=1e-6)


@pytest.mark.parametrize("mutual", [True, False])
def test_a_later_tier_is_linked_from_both_ends(mutual):
    rows = in_float16(clustered(90, 16, group=9))[np.random.default_rng(0).permutation(90)]
    links = dense_links(gallery_of(rows, KnnGraph(6, 3, mutual, mutual), pieces=2))
    is_right = knn_affinity(rows, 6, 3, mutual) > 0
    assert (links[45:][is_right[45:]] > 0).all()
    assert (links[:45, 45:][is_right[:45, 45:]] > 0).mean() >= (1 if mutual else 0.7)


def test_the_graph_needs_no_square_array():
    rows = clustered(count := 20_000, 8)
    tracemalloc.start()
    gallery = gallery_of(rows, KnnGraph(20, 3, True, True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert gallery.slots.tiers[0].links.nnz > count
    assert peak < count * count


@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("share", [0, 0.02, 1])
@pytest.mark.parametrize("depth", [0, 5, 50])
def test_pruned_ranking_equals_scoring_everything(k, share, depth):
    rng, rows = np.random.default_rng(k), in_float16(clustered(300, 16))
    evidence, allowed = (rng.random(300) ** 8).astype(np.float32), rng.random(300) < share
    cosine = Cosine(gallery_of(rows, pieces=3).vectors("descriptors"), rows[[0, 9, 50]], 0.1, depth)
    scores = 0.5 * ((rows @ rows[[0, 9, 50]].T - [0, 0.1, 0.1]).max(1) + evidence)
    expected = [at for at in np.argsort(-scores) if allowed[at]][:k]
    positions, found = Candidates(cosine, allowed).with_evidence(evidence, 1).scaled(0.5).best(k)
    assert positions.tolist() == expected
    assert_allclose(found, scores[expected], atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_listed_and_whole_gains_rank_as_their_sum_does(seed):
    rng = np.random.default_rng(seed)
    scores, allowed = rng.random(300, np.float32), rng.random(300) < 0.8
    found = Candidates(Scanned(scores.copy()), allowed)
    for step in rng.integers(3, size=6):
        if step == 0:
            some, gains = rng.permutation(300)[: rng.integers(9)], rng.random(300, np.float32)
            found = found.with_gains(gains[some], some)
            scores[some] += gains[some]
        elif step == 1:
            values, weight = rng.random(300, np.float32) ** 8 - 0.1, float(rng.integers(3))
            found, scores = found.with_evidence(values, weight), scores + weight * values
        else:
            found, scores = found.scaled(0.5), scores / 2
    positions, best = found.best(7)
    assert positions.tolist() == [at for at in np.argsort(-scores) if allowed[at]][:7]
    assert_allclose(best, scores[positions], atol=1e-5)
