"""The one judgement of whether two pictures show the same place or object.

A pair's local matches and the cosine of its place descriptors go in. Together they make its
strength. Any two straight streets have some strength, so the pair's score is what it has beyond
the mean of its two pictures' backgrounds: what each reaches by chance with other pictures. This is
cross-domain similarity local scaling (CSLS).

A landmark with hundreds of views has true matches for its background. A pair whose matches are far
too good for chance is therefore the same whatever the backgrounds say, and is left out of them.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.arrays import Array, Floats, Mask
from tgir.search import parameters


@dataclass(frozen=True)
class Resemblance:
    """How a picture resembles each of N others. A leading axis may hold several such pictures."""

    similarities: Floats
    """The similarity of each of its D local descriptors with its match, shaped (N, D)."""
    coherence: Floats
    """How far each of those matches' neighbours move with it. It is 0 unless a match is mutual."""
    place_cosines: Floats
    """The cosines of the place descriptors, shaped (N,)."""

    @property
    def support(self) -> Floats:
        """The sum of each pair's coherent matches, which no other picture has any part in."""
        return np.asarray((self.coherence * self.similarities.clip(min=0) ** 2).sum(-1))

    @property
    def is_beyond_chance(self) -> Mask:
        """Which pairs have more support than different places ever do."""
        return self.support >= parameters.SURE_SUPPORT

    def strengths(self, to_beat: Floats) -> Floats:
        """Rate each pair, given the similarity that each descriptor reaches by chance: (D,)."""
        margins = (self.similarities - to_beat[..., None, :]).clip(min=0)
        # Pictures of one era, film and subject are alike all over, which lifts the other terms too.
        overall = self.similarities.mean(-1) - parameters.USUAL_SIMILARITY
        # Square roots give diminishing returns: the 50th match adds less evidence than the 5th.
        return np.asarray(
            np.sqrt((self.coherence * margins).sum(-1))
            + parameters.SUPPORT_WEIGHT * np.sqrt(self.support)
            + parameters.PLACE_WEIGHT * self.place_cosines
            - parameters.OVERALL_WEIGHT * overall
        )


@dataclass(frozen=True)
class Background:
    """What a picture reaches by chance with the pictures that look most like it."""

    similarities: Floats
    """The similarity that a match must beat, for each of the picture's local descriptors."""
    strength: Floats
    """The strength that the picture reaches by chance in a pair with a look-alike."""

    @classmethod
    def measure(cls, neighbours: Resemblance, is_other: Mask) -> Self:
        """Measure it on the neighbours that are other pictures, and not surely the same place."""
        counts = is_other & ~neighbours.is_beyond_chance
        similarities = _mean_of_runners_up(
            np.where(counts[..., None], neighbours.similarities, 0),
            parameters.DESCRIPTOR_RUNNERS_UP,
            axis=-2,
        ).clip(min=parameters.LEAST_DESCRIPTOR_BACKGROUND)
        strengths = np.where(counts, neighbours.strengths(similarities), 0)
        return cls(similarities, _mean_of_runners_up(strengths, parameters.RUNNERS_UP, axis=-1))


@dataclass(frozen=True)
class Judgement:
    """How sure it is that each of N pictures shows the same place or object as a query."""

    scores: Floats
    """How far each pair stands above chance, which gives about 0."""
    is_same: Mask


def judge(
    pairs: Resemblance, inliers: Floats, *, ours: Background, theirs: Floats, gallery_size: int
) -> Judgement:
    """Judge a query's pairs against what chance gives both of their pictures.

    Args:
        pairs: How the query resembles each of N pictures.
        inliers: How many of each pair's matches fit one affine map. Chance gives all pictures about
            as many, so they need no background.
        ours: The query's background.
        theirs: The strength of each picture's background, shaped (N,).
        gallery_size: The number of pictures among which the backgrounds were measured.
    """
    least = least_background(gallery_size)
    chance = (np.maximum(ours.strength, least) + np.maximum(theirs, least)) / 2
    scores = pairs.strengths(ours.similarities) + parameters.INLIER_WEIGHT * inliers - chance
    return Judgement(scores, (scores >= parameters.SAME_SCORE) | pairs.is_beyond_chance)


def least_background(gallery_size: int) -> float:
    """Return the background that a picture is presumed to have, however few are like it.

    A small gallery has no look-alikes to show what is ordinary, and its whitening removes little.
    Every pair is stronger there, so the presumption rises to keep a pair's verdict about the same.
    """
    shortfall = max(1, parameters.FULL_GALLERY / max(1, gallery_size))
    return parameters.LEAST_BACKGROUND + parameters.SMALL_GALLERY_GROWTH * math.log(shortfall)


def _mean_of_runners_up(values: Array, count: int, axis: int) -> Floats:
    """Average the `count` highest values along an axis after the best, which may be a true match.

    Where there are too few values, the missing ones count as 0.
    """
    runners_up = np.sort(np.moveaxis(values, axis, -1))[..., -count - 1 : -1]
    return np.asarray(runners_up.sum(-1) / count)
