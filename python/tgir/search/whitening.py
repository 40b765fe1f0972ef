"""Whitening: a gentle kind that is safe from one image up, and the textbook's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.arrays import Floats, unit_length
from tgir.search.principal import PrincipalAxes

# The mean is pulled towards zero as if by this many more images. Centring on the mean of one or
# two would leave a zero vector, or two opposite ones however alike the pictures are.
MEAN_PRIOR = 10
# Axes that whitening would shorten by less than this are left as they are, and not stored.
LEAST_DAMPING = 0.02


@dataclass(frozen=True)
class Whitening:
    """Scales each principal axis by sqrt(e / (eigenvalue + e)), and keeps every dimension."""

    mean: Floats
    axes: Floats
    """(R, D), orthonormal."""
    damping: Floats
    """(R): one minus the scale along each axis."""

    @classmethod
    def fit(cls, descriptors: Floats, shrinkage: float) -> Self:
        """e is `shrinkage` times the mean eigenvalue."""
        principal, count = PrincipalAxes.of(descriptors), len(descriptors)
        e = principal.regulariser(shrinkage)
        damping = 1 - np.sqrt(e / (principal.variances + e))
        kept = damping >= LEAST_DAMPING
        mean = principal.mean * (count / (count + MEAN_PRIOR))
        return cls(mean, principal.axes[kept], damping[kept])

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
