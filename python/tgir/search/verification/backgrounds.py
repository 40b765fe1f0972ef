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
from tgir.progress import Progress
from tgir.search.gallery.derivations import PLACES, Derivation, NewTier
from tgir.search.gallery.graph import NEAREST
from tgir.search.gallery.tiers import Slots
from tgir.search.verification.judgement import Background, Resemblance
from tgir.search.verification.matching import mutual_matches
from tgir.search.verification.turns import set_upright, turns_of
from tgir.store import Snapshot
from tgir.threads import on_each_core

BACKGROUNDS = "backgrounds"
PICTURES_PER_TASK, PICTURES_PER_REPORT = 32, 256


@dataclass(frozen=True)
class Backgrounds(Derivation):
    """The derivation of the table `BACKGROUNDS`. It must come after `PLACES` and a `KnnGraph`."""

    def write(self, new: NewTier) -> None:
        """Measure the new pictures' backgrounds on all usable cores, and report the progress."""
        slots, nearest, count = new.slots(), new.draft.arrays[NEAREST].whole(), len(new.positions)
        neighbours = np.where(nearest < 0, -1, slots.positions[nearest])
        strengths = np.empty(count, np.float32)

        def work(rows: slice) -> int:
            strengths[rows] = _strengths(new.snapshot, slots, new.positions[rows], neighbours[rows])
            return min(rows.stop, count)

        tasks = (slice(at, at + PICTURES_PER_TASK) for at in range(0, count, PICTURES_PER_TASK))
        with on_each_core(work, tasks, "tgir-backgrounds") as counts_done:
            for done in counts_done:
                if done % PICTURES_PER_REPORT == 0 or done == count:
                    new.progress(Progress("Measuring backgrounds", done, count))
        new.draft.write_whole(**{BACKGROUNDS: strengths})


def _strengths(snapshot: Snapshot, slots: Slots, positions: Ints, neighbours: Ints) -> Floats:
    """Measure P pictures' backgrounds, given their neighbours' positions (P, N), or -1 for none."""
    is_other = (neighbours >= 0) & (neighbours != positions[:, None])
    needed, rows = np.unique(np.append(positions, neighbours.clip(min=0)), return_inverse=True)
    ours, theirs = rows[: len(positions)], rows[len(positions) :].reshape(neighbours.shape)
    read = partial(snapshot.read, positions=needed)
    grids = set_upright(read, turns_of(read))(LOCAL_DESCRIPTORS)
    places = slots.gather(PLACES.name, needed)
    # Look-alikes are upright and of about one scale, so RANSAC would add little but time.
    unmoved = np.tile(np.eye(2, dtype=np.float32), (neighbours.shape[1], 1, 1))
    similarities, coherence = [], []
    for own, others in zip(ours, theirs, strict=True):
        matches = mutual_matches(grids[own], grids[others])
        similarities.append(matches.similarities)
        coherence.append(ops.coherence(matches.nearest, matches.is_mutual, unmoved))
    resemblance = Resemblance(
        similarities=np.reshape(similarities, (*neighbours.shape, -1)),
        coherence=np.reshape(coherence, (*neighbours.shape, -1)),
        place_cosines=ops.products(places[ours], places, theirs),
    )
    return Background.measure(resemblance, is_other).strength
