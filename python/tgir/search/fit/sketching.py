"""Fitting the principal axes on which the sketches of regions are taken."""

from functools import partial

import numpy as np

from tgir.arrays import Array, Floats, Ints, evenly_spread
from tgir.describe.regions import StoredRegions
from tgir.recipe import Recipe
from tgir.store import Snapshot

AXES = 128
SAMPLED_PICTURES = 256
WHOLE_SHARE = 0.5
"""How much of the whole picture's embedding a region is sketched with, as it is scored with."""


def sketched_regions(recipe: Recipe, snapshot: Snapshot, positions: Ints) -> tuple[Floats, Floats]:
    """Return the vectors that sketches stand for, as two terms of a sum.

    One is each picture's own, shaped (pictures, width). The other is each region's difference from
    that, shaped (pictures, regions, width).
    """
    assert recipe.text
    column = partial(snapshot.read, positions=positions)
    stored, whole = StoredRegions.read(column), column(recipe.text.part).astype(np.float32)
    return stored.means + WHOLE_SHARE * whole, stored.residuals()


def fit_sketch(recipe: Recipe, snapshot: Snapshot) -> dict[str, Array]:
    """Return the regions' `mean`, their first principal `axes`, and the `deviations` along them."""
    positions = evenly_spread(len(snapshot), SAMPLED_PICTURES)
    own, residuals = sketched_regions(recipe, snapshot, positions)
    rows = (own[:, None] + residuals).reshape(-1, own.shape[-1])
    rows -= (mean := rows.mean(0))
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    # A few pictures span only a few axes. The floor keeps later ones from overflowing the others.
    variances = variances[-AXES:].clip(min=1e-5)
    return {"mean": mean, "axes": axes[:, -AXES:], "deviations": np.sqrt(variances)}
