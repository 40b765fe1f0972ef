"""Test-time augmentation: turning or inverting a query, to find sideways scans and negatives.

Each augmentation costs a pass through the networks. A linear probe on the descriptor's own layers
therefore says first whether a picture looks sideways, or like a negative. Where the probe errs,
the networks mostly cannot tell the difference either, and find the copy anyway.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ImageOps

from tgir.arrays import Array, Floats, unit_length
from tgir.pictures.images import Picture
from tgir.recipe import Recipe
from tgir.search import parameters

CALIBRATION = Path(__file__).with_suffix(".json")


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
SIDEWAYS = Augmentation(quarters=1), Augmentation(quarters=3)
NEGATIVE = Augmentation(inverted=True)


def worth_trying(
    recipe: Recipe, query: Callable[[str], Array], neighbours: Callable[[str], Array] | None = None
) -> list[Augmentation]:
    """List the augmentations that may help a query, besides the picture as it was given.

    `query` and `neighbours` read the columns of the query and of its nearest pictures, which may be
    the turned ones. For networks that have no probe, every augmentation is listed.
    """
    if (own := _probe(recipe, query)) is None:
        return [*SIDEWAYS, NEGATIVE]
    is_suspect = own[0] > parameters.PROBE_THRESHOLD
    if neighbours and (theirs := _probe(recipe, neighbours)) is not None:
        is_suspect |= (theirs - own[0] > parameters.PROBE_DIFFERENCE).any(0)
    is_sideways, is_negative = is_suspect.tolist()
    return (list(SIDEWAYS) if is_sideways else []) + ([NEGATIVE] if is_negative else [])


def _probe(recipe: Recipe, column: Callable[[str], Array]) -> Floats | None:
    """Rate how sideways and how like a negative each of N pictures looks, shaped (N, 2).

    A rating is about 0 for no and 1 for yes. The result is None if the probe is for other networks.
    """
    offsets, slopes = _calibration()
    parts = {
        f"{recipe.network(part.network).revision} {part.layer}": part.name for part in recipe.parts
    }
    if not slopes.keys() <= parts.keys():
        return None
    return sum((unit_length(column(parts[layer])) @ own for layer, own in slopes.items()), offsets)


@cache
def _calibration() -> tuple[Floats, dict[str, Floats]]:
    content: dict[str, Any] = json.loads(CALIBRATION.read_bytes())
    slopes = {layer: np.array(own, np.float32) for layer, own in content["slopes"].items()}
    return np.array(content["offsets"], np.float32), slopes
