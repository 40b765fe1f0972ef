"""Test-time augmentation: the ways to show a query to the networks, and when each is worth a pass.

A linear probe on the descriptor's own layers says whether a picture looks sideways, or like a
negative. Where it errs, the networks mostly cannot tell the ways apart, and find the copy anyway.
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

CALIBRATION = Path(__file__).with_suffix(".json")
# The probe gives about 0 for no, and 1 for yes.
LEAST_SUSPICION, LEAST_DIFFERENCE = 0.3, 0.4
# So many of the nearest are asked too, if they are this like the query.
LEADERS, LEAST_COSINE = 5, 0.2


class Augmentation(NamedTuple):
    """A way to show the query: turned anticlockwise, or as a negative."""

    quarters: int = 0
    inverted: bool = False

    def of(self, picture: Picture) -> Picture:
        """The picture, shown this way."""
        if self == AS_GIVEN:
            return picture
        image = picture.decoded.rotate(90 * self.quarters, expand=True)
        size = picture.size[::-1] if self.quarters % 2 else picture.size
        return Picture(ImageOps.invert(image) if self.inverted else image, size)


# The networks barely tell a picture from its mirror image.
AS_GIVEN, TURNS, NEGATIVE = (
    Augmentation(),
    (Augmentation(1), Augmentation(3)),
    Augmentation(0, True),
)


def worth_trying(
    recipe: Recipe, query: Callable[[str], Array], leaders: Callable[[str], Array] | None = None
) -> list[Augmentation]:
    """By the query's columns, and by those of its best hits, which may be the turned ones.

    For networks that have no probe, that is every way.
    """
    if (own := _suspicions(recipe, query)) is None:
        return [*TURNS, NEGATIVE]
    is_suspect = own[0] > LEAST_SUSPICION
    if leaders and (theirs := _suspicions(recipe, leaders)) is not None:
        is_suspect |= (theirs - own[0] > LEAST_DIFFERENCE).any(0)
    is_sideways, is_negative = is_suspect.tolist()
    return [*TURNS * is_sideways, *[NEGATIVE] * is_negative]


def _suspicions(recipe: Recipe, column: Callable[[str], Array]) -> Floats | None:
    """(N, 2)."""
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
