"""Principal axes, for whitening and for codes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.arrays import Floats


@dataclass(frozen=True)
class PrincipalAxes:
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
