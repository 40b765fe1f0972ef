"""Whitening, which keeps a few strong directions from dominating the cosine of two descriptors.

Each kind is fitted on a sample of descriptors, and maps descriptors to unit vectors. `PcaWhitening`
is the usual PCA whitening. `Whitening` is a regularised ZCA whitening, which damps the strong axes
and leaves the rest alone, and so is safe for a gallery of any size from one picture up.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.arrays import Floats, unit_length
from tgir.search.bit_planes import SmallTable

# The mean is pulled towards zero as if by this many more images. Centring on the mean of one or
# two would leave a zero vector, or two opposite ones however alike the pictures are.
MEAN_PRIOR = 10
# Axes that whitening would shorten by less than this are left as they are, and not stored.
LEAST_DAMPING = 0.02
# These bound the time to fit on neighbours, and to apply the result.
MOST_PAIRS, MOST_AXES = 8192, 512


@dataclass(frozen=True)
class PrincipalAxes:
    """The result of principal component analysis, with R axes in D dimensions."""

    mean: Floats
    variances: Floats
    """The sum of squares along each axis, largest first. It is not divided by the count."""
    axes: Floats
    """The orthonormal axes, shaped (R, D)."""
    spanned: int
    """How many axes the descriptors can span, given their number."""

    @classmethod
    def of(cls, descriptors: Floats) -> Self:
        """Analyse descriptors shaped (N, D)."""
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
        """Return what whitening adds to each variance: `shrinkage` times their mean."""
        # A small gallery spans few axes. Counting the empty ones in the mean would make this tiny,
        # and whitening would then push all its pictures equally far apart.
        return float(shrinkage * self.variances.sum() / self.spanned + 1e-6)


def _shrunk_mean(descriptors: Floats) -> Floats:
    total = descriptors.sum(0, dtype=np.float64)
    mean: Floats = (total / (len(descriptors) + MEAN_PRIOR)).astype(np.float32)
    return mean


@dataclass(frozen=True)
class Whitening:
    """A whitening that scales each axis by sqrt(e / (variance + e)), and keeps every dimension.

    Here e is the regulariser: `shrinkage` times the mean variance.
    """

    mean: Floats
    axes: Floats
    """The orthonormal axes, shaped (R, D)."""
    damping: Floats
    """One minus the scale along each axis, shaped (R,)."""

    @classmethod
    def fit(cls, descriptors: Floats, shrinkage: float, most: int | None = None) -> Self:
        """Fit on the principal axes of descriptors shaped (N, D), damping at `most` so many."""
        return cls._damping(descriptors, PrincipalAxes.of(descriptors), shrinkage, most)

    @classmethod
    def fit_on_neighbours(cls, descriptors: Floats, shrinkage: float) -> Self:
        """Fit on the axes along which descriptors, shaped (N, D), differ from their nearest one.

        That damps changes of light and viewpoint. A gallery's own principal axes would also damp
        the differences between its large groups.
        """
        count, centred = len(descriptors), unit_length(descriptors - _shrunk_mean(descriptors))
        anchors = np.linspace(0, count - 1, min(count, MOST_PAIRS)).round().astype(np.int64)
        found = SmallTable(centred.astype(np.float16)).nearest(centred[anchors], 2, spare=62)
        others = np.where(found[:, 0] == anchors, found[:, -1], found[:, 0])
        differences = PrincipalAxes.of(centred[anchors] - centred[others])
        return cls._damping(descriptors, differences, shrinkage, MOST_AXES)

    @classmethod
    def _damping(
        cls, descriptors: Floats, principal: PrincipalAxes, shrinkage: float, most: int | None
    ) -> Self:
        regulariser = principal.regulariser(shrinkage)
        damping = 1 - np.sqrt(regulariser / (principal.variances + regulariser))
        kept = np.flatnonzero(damping >= LEAST_DAMPING)[:most]
        return cls(_shrunk_mean(descriptors), principal.axes[kept], damping[kept])

    def apply(self, descriptors: Floats) -> Floats:
        """Centre, whiten and normalise descriptors shaped (N, D), keeping that shape."""
        centred = descriptors - self.mean
        return unit_length(centred - (centred @ self.axes.T * self.damping) @ self.axes)


@dataclass(frozen=True)
class PcaWhitening:
    """PCA whitening, which projects on the principal axes and divides by sqrt(variance + e).

    Here e is the regulariser: `shrinkage` times the mean variance.
    """

    mean: Floats
    projection: Floats
    """The scaled axes, shaped (D, R)."""

    @classmethod
    def fit(
        cls, descriptors: Floats, shrinkage: float, dimensions: int | None, centre: bool
    ) -> Self:
        """Fit on descriptors shaped (N, D), keeping up to `dimensions` of the axes that they span.

        Without `centre`, their mean will not be subtracted before projecting.
        """
        principal = PrincipalAxes.of(descriptors)
        kept = slice(min(principal.spanned, dimensions or principal.spanned))
        scales = (principal.variances[kept] + principal.regulariser(shrinkage)) ** -0.5
        projection = (principal.axes[kept].T * scales).astype(np.float32)
        return cls(principal.mean * np.float32(centre), projection)

    def apply(self, descriptors: Floats) -> Floats:
        """Whiten and normalise descriptors shaped (N, D), which gives shape (N, R)."""
        return unit_length((descriptors - self.mean) @ self.projection)
