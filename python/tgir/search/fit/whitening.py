"""Whitening: two kinds that are safe from one image up, and the textbook's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.arrays import Floats, unit_length
from tgir.search import faiss

# The mean is pulled towards zero as if by this many more images. Centring on the mean of one or
# two would leave a zero vector, or two opposite ones however alike the pictures are.
MEAN_PRIOR = 10
# Axes that whitening would shorten by less than this are left as they are, and not stored.
LEAST_DAMPING = 0.02
# These bound the time to fit on neighbours, and to apply the result.
MOST_PAIRS, MOST_AXES = 8192, 512


@dataclass(frozen=True)
class PrincipalAxes:
    """From principal component analysis."""

    mean: Floats
    variances: Floats
    """(R), largest first, and not divided by the number of descriptors."""
    axes: Floats
    """(R, D), orthonormal."""
    spanned: int
    """How many axes that many descriptors can span."""

    @classmethod
    def of(cls, descriptors: Floats) -> Self:
        count, dimensions = descriptors.shape
        mean = descriptors.mean(0, dtype=np.float64).astype(np.float32)
        centred = descriptors - mean
        if count < dimensions:
            _, singular, axes = np.linalg.svd(centred, full_matrices=False)
            variances = singular**2
        else:
            variances, columns = np.linalg.eigh(centred.T @ centred)
            variances, axes = variances.clip(min=0)[::-1], columns.T[::-1]
        return cls(mean, variances, axes, max(1, min(dimensions, count - 1)))

    def regulariser(self, shrinkage: float) -> float:
        # A small gallery spans few axes. Counting the empty ones in the mean would make this tiny,
        # and whitening would then push all its pictures equally far apart.
        return float(shrinkage * self.variances.sum() / self.spanned + 1e-6)


def _shrunk_mean(descriptors: Floats) -> Floats:
    total = descriptors.sum(0, dtype=np.float64)
    mean: Floats = (total / (len(descriptors) + MEAN_PRIOR)).astype(np.float32)
    return mean


@dataclass(frozen=True)
class Whitening:
    """Scales each principal axis by sqrt(e / (eigenvalue + e)), and keeps every dimension."""

    mean: Floats
    axes: Floats
    """(R, D), orthonormal."""
    damping: Floats
    """(R): one minus the scale along each axis."""

    @classmethod
    def fit(cls, descriptors: Floats, shrinkage: float, most: int | None = None) -> Self:
        """e is `shrinkage` times the mean eigenvalue. At `most` so many axes are scaled."""
        return cls._damping(descriptors, PrincipalAxes.of(descriptors), shrinkage, most)

    @classmethod
    def fit_on_neighbours(cls, descriptors: Floats, shrinkage: float) -> Self:
        """The axes are those along which pictures differ from their nearest neighbours.

        That damps light and viewpoint. A gallery's own axes would also damp its large groups.
        """
        count, centred = len(descriptors), unit_length(descriptors - _shrunk_mean(descriptors))
        anchors = np.linspace(0, count - 1, min(count, MOST_PAIRS)).round().astype(np.int64)
        with faiss.limited_threads():
            _, found = faiss.knn(
                centred[anchors], centred, min(2, count), faiss.METRIC_INNER_PRODUCT
            )
        others = np.where(found[:, 0] == anchors, found[:, -1], found[:, 0])
        differences = PrincipalAxes.of(centred[anchors] - centred[others])
        return cls._damping(descriptors, differences, shrinkage, MOST_AXES)

    @classmethod
    def _damping(
        cls, descriptors: Floats, principal: PrincipalAxes, shrinkage: float, most: int | None
    ) -> Self:
        e = principal.regulariser(shrinkage)
        damping = 1 - np.sqrt(e / (principal.variances + e))
        kept = np.flatnonzero(damping >= LEAST_DAMPING)[:most]
        return cls(_shrunk_mean(descriptors), principal.axes[kept], damping[kept])

    def apply(self, descriptors: Floats) -> Floats:
        centred = descriptors - self.mean
        return unit_length(centred - (centred @ self.axes.T * self.damping) @ self.axes)


@dataclass(frozen=True)
class PcaWhitening:
    """The textbook's: projects on the principal axes, and divides by sqrt(eigenvalue + e)."""

    mean: Floats
    projection: Floats
    """(D, R)."""

    @classmethod
    def fit(
        cls, descriptors: Floats, shrinkage: float, dimensions: int | None, centre: bool
    ) -> Self:
        """e is `shrinkage` times the mean eigenvalue. Axes that no descriptor spans are dropped."""
        principal = PrincipalAxes.of(descriptors)
        kept = slice(min(principal.spanned, dimensions or principal.spanned))
        scales = (principal.variances[kept] + principal.regulariser(shrinkage)) ** -0.5
        projection = (principal.axes[kept].T * scales).astype(np.float32)
        return cls(principal.mean * np.float32(centre), projection)

    def apply(self, descriptors: Floats) -> Floats:
        return unit_length((descriptors - self.mean) @ self.projection)
