"""The judgement of `same`, on made-up matches."""

import numpy as np
import pytest

from tgir.search.verification.judgement import Background, Resemblance, judge
from tgir.search.verification.matching import mutual_matches

LARGE = 10_000


def pairs(*rows):
    """Each row gives how many of 256 descriptors match coherently, how well, and a place cosine."""
    similarities, coherence = np.full((2, len(rows), 256), 0.3, np.float32)
    for at, (count, similarity, _) in enumerate(rows):
        similarities[at, :count], coherence[at] = similarity, 0.5 * (np.arange(256) < count)
    return Resemblance(similarities, coherence, np.float32([row[2] for row in rows]))


def judged(found, theirs=0.0, gallery_size=LARGE):
    count = len(found.place_cosines)
    ours = Background.measure(found, np.ones(count, bool))
    return judge(
        found, np.zeros(count), ours=ours, theirs=np.full(count, theirs), gallery_size=gallery_size
    )


VIEW, LOOK_ALIKE, STRANGER, COPY = (20, 0.6, 0.3), (20, 0.58, 0.28), (4, 0.4, 0.05), (256, 1, 1)


def test_a_score_is_the_strength_less_the_mean_of_two_backgrounds():
    strength = (20 * 0.5 * (0.6 - 0.4)) ** 0.5 + 0.4 * (20 * 0.5 * 0.6**2) ** 0.5 + 1.3 * 0.3
    strength -= 2 * ((20 * 0.6 + 236 * 0.3) / 256 - 0.4)
    found = judged(pairs(VIEW, *[STRANGER] * 9), theirs=1.2)
    assert found.scores[0] == pytest.approx(strength - (0.7 + 1.2) / 2, abs=1e-3)


def test_a_pair_is_the_same_only_if_it_stands_out_for_both_pictures():
    rare = pairs(VIEW, *[STRANGER] * 9)
    assert judged(rare).is_same.tolist() == [True] + [False] * 9
    assert not judged(pairs(VIEW, *[LOOK_ALIKE] * 9)).is_same.any()
    assert not judged(rare, theirs=3).is_same.any()


def test_a_landmark_with_hundreds_of_views_is_still_the_same():
    assert judged(pairs(*[(60, 0.7, 0.1)] * 300), theirs=3).is_same.all()


def test_many_copies_of_a_picture_do_not_hide_another_view():
    alone, crowded = (judged(pairs(VIEW, *[STRANGER] * 9, *[COPY] * n)) for n in (0, 20))
    assert crowded.is_same[0]
    assert crowded.scores[0] == alone.scores[0]


def test_with_no_background_a_pair_must_be_stronger():
    assert judged(pairs(VIEW, (40, 0.7, 0.6)), gallery_size=3).is_same.tolist() == [False, True]


def test_a_descriptor_does_not_match_just_for_lying_at_the_same_place():
    rng = np.random.default_rng(0)
    query, other = rng.integers(256, size=(2, 16, 16, 48), dtype=np.uint8)
    other[3, 3], other[12, 12] = query[3, 3], query[3, 3]
    other[3, 3, :8] ^= 0xFF  # 64 bits off, and at the same place
    other[12, 12, :9] ^= 0xFF  # 72 bits off, and far away
    assert mutual_matches(query, other[None], is_debiased=False).nearest[0, 3, 3] == 3 * 16 + 3
    similarity, nearest, is_mutual = (e[0, 3, 3] for e in mutual_matches(query, other[None])[:3])
    assert (similarity, nearest, is_mutual) == (1 - 72 / 192, 12 * 16 + 12, True)
