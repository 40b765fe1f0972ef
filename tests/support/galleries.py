"""A gallery of given unit vectors, in memory."""

from types import SimpleNamespace

import numpy as np

from tgir.progress import silent
from tgir.runtimes.device import Cpu
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import NewTier
from tgir.search.gallery.tiers import Slots, Tier
from tgir.store import TierDraft


class Rows(SimpleNamespace):
    def __len__(self):
        return len(self.keys)


def gallery_of(vectors, graph=None, pieces=1):
    """With a tier for each piece. The vectors are float16 ones."""
    tiers = []
    for positions in np.array_split(np.arange(len(vectors)), pieces):
        snapshot = Rows(keys=np.arange(positions[-1] + 1), origins=np.zeros(positions[-1] + 1, int))
        draft = TierDraft(None)
        draft.write_whole(
            keys=positions, origins=0 * positions, descriptors=vectors[positions].astype("f2")
        )
        if graph:
            graph.write(NewTier(draft, snapshot, positions, None, tiers, silent, Cpu))
        tiers.append(Tier(draft.name, draft.arrays))
    return Gallery(None, snapshot, positions[:0], lambda: Slots(snapshot, tiers))


def dense_links(gallery):
    """Between live positions."""
    slots = gallery.slots
    links = np.zeros((len(slots.positions),) * 2)
    for tier in slots.tiers:
        links[: tier.links.shape[0], : tier.links.shape[0]] += tier.links.toarray()
    return links[np.ix_(slots.of_position, slots.of_position)]
