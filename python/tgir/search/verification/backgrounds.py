"""Each stored picture's background, derived once so that no query has to measure it.

A picture's nearest neighbours go in, as the k-NN graph found them. They are matched with it as a
query's short list would be. Out comes one number: the strength that a pair with it has by chance.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tgir import ops
from tgir.arrays import Floats, Ints
from tgir.describe.columns import LOCAL_DESCRIPTORS
from tgir.search.gallery.derivations import PLACES, Derivation, NewTier
from tgir.search.gallery.graph import NEAREST
from tgir.search.gallery.tiers import Slots
from tgir.search.verification.judgement import Background, Resemblance
from tgir.search.verification.matching import mutual_matches
from tgir.search.verification.turns import set_upright, turns_of
from tgir.store import Snapshot

BACKGROUNDS = "backgrounds"
PICTURES_PER_BLOCK = 32


@dataclass(frozen=True)
class Backgrounds(Derivation):
    """The derivation of the table `BACKGROUNDS`. It must come after `PLACES` and a `KnnGraph`."""

    def write(self, new: NewTier) -> None:
        """Measure the new pictures' backgrounds on all usable cores, and report the progress."""
        slots, nearest = new.slots(), new.draft.arrays[NEAREST].whole()

        def measure(part: slice) -> Floats:
            neighbours = np.where(nearest[part] < 0, -1, slots.positions[nearest[part]])
            return _strengths(new.snapshot, slots, new.positions[part], neighbours)

        with new.in_blocks("Measuring backgrounds", measure, PICTURES_PER_BLOCK) as blocks:
            new.draft.write(BACKGROUNDS, blocks, len(nearest))


def _strengths(snapshot: Snapshot, slots: Slots, positions: Ints, neighbours: Ints) -> Floats:
    """Measure P pictures' backgrounds, given their neighbours' positions (P, N), or -1 for none."""
    is_other = (neighbours >= 0) & (neighbours != positions[:, None])
    # A picture is nearly always its own nearest neighbour, and that match need not be made.
    if not is_other[:, 0].any():
        neighbours, is_other = neighbours[:, 1:], is_other[:, 1:]
    needed, rows = np.unique(np.append(positions, neighbours.clip(min=0)), return_inverse=True)
    ours, theirs = rows[: len(positions)], rows[len(positions) :].reshape(neighbours.shape)
    read = partial(snapshot.read, positions=needed)
    grids = set_upright(read, turns_of(read))(LOCAL_DESCRIPTORS)
    places = slots.gather(PLACES.name, needed)
    # Look-alikes are upright and of about one scale, so RANSAC would add little but time.
    unmoved = np.tile(np.eye(2, dtype=np.float32), (neighbours.size, 1, 1))
    matches = [
        mutual_matches(grids[own], grids[some]) for own, some in zip(ours, theirs, strict=True)
    ]
    similarities, nearest, is_mutual, _ = map(np.concatenate, zip(*matches, strict=True))
    coherence = ops.coherence(nearest, is_mutual, unmoved)
    resemblance = Resemblance(
        similarities=np.reshape(similarities, (*neighbours.shape, -1)),
        coherence=np.reshape(coherence, (*neighbours.shape, -1)),
        place_cosines=ops.products(places[ours], places, theirs),
    )
    return Background.measure(resemblance, is_other).strength
