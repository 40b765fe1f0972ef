"""Centring and gentle whitening that is safe from one image up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.arrays import Floats, unit_length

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
        count, dimensions = descriptors.shape
        mean = descriptors.mean(0, dtype=np.float64).astype(np.float32)
        centred = descriptors - mean
        if count < dimensions:
            _, singular, axes = np.linalg.svd(centred, full_matrices=False)
            variances = singular**2
        else:
            variances, columns = np.linalg.eigh(centred.T @ centred)
            variances, axes = variances.clip(min=0), columns.T
        # A small gallery spans few axes. Counting the empty ones in the mean would make e tiny,
        # and whitening would then push all its pictures equally far apart.
        e = shrinkage * variances.sum() / max(1, min(dimensions, count - 1)) + 1e-6
        damping = 1 - np.sqrt(e / (variances + e))
        kept = damping >= LEAST_DAMPING
        return cls(mean * (count / (count + MEAN_PRIOR)), axes[kept], damping[kept])

    def apply(self, descriptors: Floats) -> Floats:
        centred = descriptors - self.mean
        return unit_length(centred - (centred @ self.axes.T * self.damping) @ self.axes)
