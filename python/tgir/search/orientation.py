"""Test-time augmentation: turning or inverting a query, to find sideways scans and negatives.

Each augmentation costs a pass through the networks. The orientation probe therefore says first
whether a picture looks sideways, or like a negative. Where the probe errs, the networks mostly
cannot tell the difference either, and find the copy anyway.

An index that describes its pictures upright still needs the turns. A small part of a picture often
shows too little to be set upright, and so do a few of the stored pictures.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from tgir.arrays import Array, Floats
from tgir.describe.orientation import Probe
from tgir.pictures.images import Picture
from tgir.recipe import Recipe
from tgir.search import parameters


class Augmentation(NamedTuple):
    """A change to a query picture: some anticlockwise quarter turns, or an inversion."""

    quarters: int = 0
    inverted: bool = False

    def apply(self, picture: Picture) -> Picture:
        """Return the picture, turned and inverted as this augmentation says."""
        if self == AS_GIVEN:
            return picture
        image = picture.decoded.rotate(90 * self.quarters, expand=True)
        size = picture.size[::-1] if self.quarters % 2 else picture.size
        return Picture(ImageOps.invert(image) if self.inverted else image, size)


# Mirroring is not tried, as the networks barely tell a picture from its mirror image.
AS_GIVEN = Augmentation()
TURNS = tuple(Augmentation(quarters) for quarters in range(4))


def worth_trying(
    recipe: Recipe,
    first: Augmentation,
    query: Callable[[str], Array],
    neighbours: Callable[[str], Array] | None = None,
) -> list[Augmentation]:
    """List the augmentations that may help a query, besides its `first`.

    `query` and `neighbours` read the columns of the query and of its nearest pictures, which may be
    the turned ones. For networks that have no probe, every augmentation is listed.
    """
    sideways = [TURNS[(first.quarters + step) % 4] for step in (1, 3)]
    negative = [first._replace(inverted=True)]
    if (probe := Probe.of(recipe)) is None:
        return sideways + negative

    def ratings(column: Callable[[str], Array]) -> Floats:
        rated = probe.rate(column)
        return np.column_stack([rated.sideways, rated.negative])

    own = ratings(query)[0]
    is_suspect = own > parameters.PROBE_THRESHOLD
    if neighbours:
        is_suspect |= (ratings(neighbours) - own > parameters.PROBE_DIFFERENCE).any(0)
    is_sideways, is_negative = is_suspect.tolist()
    return (sideways if is_sideways else []) + (negative if is_negative else [])
