"""The orientation probe, which tells from a picture's descriptor which way up it lies.

It is a linear probe on layers that the descriptor holds anyway, so it costs no pass through the
networks. One look is enough to suspect a picture, but not to turn it. That is decided from all four
of its quarter turns, whose errors are largely independent.

Stored vectors depend on the probe and on the constants here. A change to either needs the next
`Versions.uprighting`, and the present ones must stay for the indexes that were built with them.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tgir.arrays import Array, Floats, Mask, unit_length
from tgir.recipe import Part, Recipe

CALIBRATION = Path(__file__).with_suffix(".json")

SUSPECT_RATING = 0.45
"""The rating as sideways or upside down from which a picture's other turns are described."""
TURN_MARGIN = 1.0
"""By how much a turn's evidence must exceed that for leaving the picture as it lies."""


class Ratings(NamedTuple):
    """What the probe makes of each of N pictures. A rating is about 0 for no and 1 for yes."""

    sideways: Floats
    upside_down: Floats
    negative: Floats

    @property
    def look_turned(self) -> Mask:
        """Which pictures are worth describing in their other three turns."""
        return np.maximum(self.sideways, self.upside_down) > SUSPECT_RATING

    def upright_turn(self) -> int:
        """Choose the turn that sets a picture upright, or 0 if none clearly does.

        The ratings must be of one picture after 0, 1, 2 and 3 anticlockwise quarter turns. If one
        of those is upright, the two beside it are sideways and the last is upside down. A turn's
        evidence is the sum of these four ratings.
        """
        upright = 1 - self.sideways - self.upside_down
        beside = np.roll(self.sideways, 1) + np.roll(self.sideways, -1)
        evidence = upright + beside + np.roll(self.upside_down, 2)
        return int(evidence.argmax()) if evidence.max() - evidence[0] > TURN_MARGIN else 0


@dataclass(frozen=True, eq=False)
class Probe:
    """The probe, bound to the parts of one recipe that it reads."""

    slopes: Mapping[Part, Floats]
    offsets: Floats

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the probe for a resolved recipe, or None if that lacks a layer that it reads."""
        offsets, slopes = _calibration()
        parts = {f"{recipe.network(p.network).revision} {p.layer}": p for p in recipe.parts}
        if not slopes.keys() <= parts.keys():
            return None
        return cls({parts[layer]: own for layer, own in slopes.items()}, offsets)

    def rate(self, column: Callable[[str], Array]) -> Ratings:
        """Rate some pictures, given a function from a column's name to their rows."""
        terms = (unit_length(column(part.name)) @ own for part, own in self.slopes.items())
        return Ratings(*sum(terms, self.offsets).T)


def upright_probe(recipe: Recipe) -> Probe | None:
    """Return the probe by which a resolved recipe sets pictures upright, or None if it does not."""
    return Probe.of(recipe) if recipe.upright else None


@cache
def _calibration() -> tuple[Floats, dict[str, Floats]]:
    content: dict[str, Any] = json.loads(CALIBRATION.read_bytes())
    slopes = {layer: np.array(own, np.float32) for layer, own in content["slopes"].items()}
    return np.array(content["offsets"], np.float32), slopes
