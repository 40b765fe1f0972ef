"""A small sketch of each picture's regions, by which a large gallery is scanned for words.

The stored regions take 8 kB a picture, which is too much to read for every query. A sketch keeps
each region's first principal components at two bits each, in about 1 kB a picture. It picks a short
list, which is then scored from the stored regions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tgir import ops
from tgir.arrays import Array, Floats
from tgir.describe.regions import quantised
from tgir.search.fit.sketching import sketched_regions
from tgir.search.fit.transform import SKETCH
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import Derivation, NewTier

CODES, SCALES = "sketch_codes", "sketch_scales"
PICTURES_AT_ONCE = 64
"""Decoded regions take 100 kB a picture, so a few at a time stay in the processor's cache."""


@dataclass(frozen=True)
class Sketches(Derivation):
    """The derivation of every picture's sketch."""

    def write(self, new: NewTier) -> None:
        """Project the regions onto the fitted axes, and quantise them."""
        fitted, count, scales = new.transform.parameters[SKETCH], len(new.positions), list[Array]()
        recipe, axes = new.transform.recipe, fitted["axes"] / fitted["deviations"]

        def sketch(part: slice) -> tuple[Array, Array]:
            own, residuals = sketched_regions(recipe, new.snapshot, new.positions[part])
            projected: Array = residuals.reshape(-1, len(axes)) @ axes
            projected = projected.reshape(*residuals.shape[:2], -1)
            projected += ((own - fitted["mean"]) @ axes)[:, None]
            return quantised(projected)

        def codes(sketches: Iterator[tuple[Array, Array]]) -> Iterator[Array]:
            for own_codes, own_scales in sketches:
                scales.append(own_scales)
                yield own_codes

        with new.in_blocks("Deriving sketches", sketch, PICTURES_AT_ONCE) as sketches:
            new.draft.write(CODES, codes(sketches), count)
        new.draft.write(SCALES, scales, count)


SKETCHES = Sketches()


def sketch_scores(gallery: Gallery, things: Floats) -> Floats:
    """Estimate how well each picture's best regions suit some vectors, shaped (things, pictures).

    The estimates only order the pictures. They are not on the scale of the exact scores.
    """
    slots = gallery.slots
    fitted = slots.tiers[0].parameters[SKETCH]
    queries = things @ fitted["axes"] * fitted["deviations"]
    by_tier = [
        ops.match_regions(queries, tier.arrays[CODES].whole(), tier.arrays[SCALES].whole())[0]
        for tier in slots.tiers
    ]
    return slots.by_position(by_tier)
