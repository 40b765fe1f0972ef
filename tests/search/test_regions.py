from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageOps

from support.pictures import photo
from tgir import ops
from tgir.ops.pictures import box_of
from tgir.pictures.boxes import overlap
from tgir.search.verification.matching import LocalMatches, margin_over_background
from tgir.search.verification.pairs import AffineFits, verify_pairs
from tgir.search.verification.signatures import nearest_by_region, regional_signatures


def verified(queries, gallery, background="candidates", **options):
    def columns(cells):
        return {"_cells": cells, "_aspect": np.ones((len(cells), 1))}.__getitem__

    return verify_pairs(columns(queries), columns(gallery), background=background, **options)


def descriptors(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, 16, 16, 48), dtype=np.uint8)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    "box", [(0, 0, 1, 1), (0.6, 0.1, 0.9, 0.4), (0, 0.5, 0.7, 0.75), (0.3, 0.2, 0.5, 0.9)]
)
def test_a_box_is_placed_although_half_the_matches_are_wrong(box, mirrored):
    (x0, y0, x1, y1), centres = box, (np.arange(16) + 0.5) / 16
    columns, rows = (np.int64(16 * (a + (b - a) * centres)) for a, b in ((x0, x1), (y0, y1)))
    nearest = 16 * rows[:, None] + (columns[::-1] if mirrored else columns)
    rng = np.random.default_rng(0)
    nearest = np.where(rng.random((16, 16)) < 0.5, nearest, rng.integers(256, size=(16, 16)))
    aspects, ones = np.array([[(x1 - x0) / (y1 - y0), 1]]), np.ones((1, 16, 16))
    matches = LocalMatches(ones, nearest[None], ones > 0, means=np.ones((1, 2)))
    fits = AffineFits.by_ransac(matches, ones, aspects)
    assert overlap(box_of(fits.maps[0]), box) > 0.8
    assert (fits.maps[0, 0, 0] < 0, fits.support[0]) == (mirrored, pytest.approx(0.5, abs=0.1))


def test_a_region_has_its_descriptors_majority():
    picture = descriptors(1)
    corner = np.unpackbits(picture[0, 12:, 3:7], axis=-1).sum((0, 1)) > 8
    assert_array_equal(regional_signatures(picture)[0, 21], np.packbits(corner))


def test_the_first_stage_finds_a_part_among_the_allowed():
    gallery, thing = descriptors(60), descriptors(1, seed=1)[0, 0, 0]
    gallery[[7, 44], 6:10, 9:13] = thing
    table = SimpleNamespace(scan=lambda name, score: score(regional_signatures(gallery)))
    query = np.broadcast_to(thing, (1, 16, 16, 48))
    assert nearest_by_region(table, query, 2, np.ones(60, bool)).tolist() == [7, 44]
    found = nearest_by_region(table, query, 5, np.isin(np.arange(60), [3, 44]))
    assert found.tolist() == [44, 3]


def test_descriptors_that_every_picture_has_earn_nothing():
    gallery, query = descriptors(8), descriptors(1, seed=1)
    gallery[:, :8] = query[0, :8]  # the sky
    gallery[5, 8:12] = query[0, 8:12]
    cosines = verified(query, gallery).similarities
    found = margin_over_background(cosines, cosines, rank=2, median_weight=1 / 8).mean(1)
    assert found[5] == pytest.approx(0.85 / 4 * 9 / 8, abs=0.01)
    assert np.delete(found, 5).max() < 0.005


def test_a_turned_query_is_compared_place_for_place():
    upright, turned, gallery = descriptors(1, seed=1)[0], descriptors(1, seed=2)[0], descriptors(2)
    gallery[0, :4], gallery[1, :, :4] = upright[:4], turned[:, :4]  # its top is now on the left
    found = verified(np.stack([upright, turned]), gallery, quarter_turns=[0, 1])
    assert found.augmentations.tolist() == [0, 1]
    assert_allclose(found.similarities[:, :64], 1)
    assert_allclose(found.fits.inliers, 64, atol=5)


def test_a_pair_gets_the_same_evidence_in_a_later_call_with_the_same_background():
    gallery, query = descriptors(14), descriptors(1, seed=1)
    gallery[:, :8] = query[0, :8]
    gallery[5, 8:12] = query[0, 8:12]
    first = verified(query, gallery)
    late = verified(query, gallery[[5]], background=first.similarities)
    assert first.fits.inlier_weights.argmax() == 5
    assert_array_equal(late.fits.maps[0], first.fits.maps[5])
    assert late.fits.inlier_weights[0] == first.fits.inlier_weights[5]


def match_template(part, whole, stretch):
    found = ops.slide(part, whole, stretch)
    return found and ops.align(part, whole, found.affine)


def thumbnail(image):
    return np.asarray(image.resize((60, 60)).convert("L"))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("box", [(0, 0, 512, 512), (130, 20, 300, 190), (100, 300, 500, 500)])
def test_a_piece_is_found_in_its_own_picture_alone(box, mirrored):
    piece = photo("astronaut.png").crop(box)
    query = thumbnail(ImageOps.mirror(piece) if mirrored else piece)
    seen = match_template(query, thumbnail(photo("astronaut.png")), piece.width / piece.height)
    assert seen.strength > 0.9
    assert_allclose(seen.box, np.divide(box, 512), atol=0.01)
    assert match_template(query, thumbnail(photo("camera.png")), piece.width / piece.height) is None


@pytest.mark.parametrize("stretch", [1e-3, 1, 1e3])
def test_a_blank_or_a_sliver_is_found_nowhere(stretch):
    blank = np.full((60, 60), 200, np.uint8)
    assert match_template(blank, blank, stretch) is None
