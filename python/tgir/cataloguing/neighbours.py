"""A picture's nearest neighbours, and whether they are near enough to learn from."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.cataloguing import parameters
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS


def plain_descriptors(gallery: Gallery, positions: Ints) -> Floats:
    """Return stored pictures' descriptors, neither whitened nor guided by their captions.

    Whitening takes out era and medium, which are just what tells a date.
    """
    column = partial(gallery.snapshot.read, positions=positions)
    return gallery.transform.joined(column, np.zeros(len(positions), np.float32))


@dataclass(frozen=True)
class Neighbourhood:
    """The archive as it lies around one picture."""

    gallery: Gallery
    query: QueryFeatures

    @cached_property
    def descriptor(self) -> Floats:
        """The picture's own plain descriptor."""
        assert self.query.picture
        rows = len(self.query.descriptors)
        joined = self.gallery.transform.joined(
            self.query.picture.column, np.zeros(rows, np.float32)
        )
        return np.asarray(joined[0])

    def nearest(self, by_key: Mask, count: int) -> tuple[Ints, Floats]:
        """Return the positions and whitened cosines of the nearest pictures of some records."""
        gallery, snapshot = self.gallery, self.gallery.snapshot
        allowed = self.query.allowed(gallery) & snapshot.by_position(by_key)
        allowed[gallery.blanks] = False
        allowed &= ~snapshot.is_on_page  # A page's cells may be about any of its prints.
        if not allowed.any():
            return np.empty(0, np.int64), np.empty(0, np.float32)
        whitened = gallery.transform.apply(self.descriptor[None])
        positions, cosines = gallery.vectors(DESCRIPTORS.name).nearest(whitened, count, allowed)
        return positions[positions >= 0], cosines[positions >= 0]

    def is_strange_among(self, descriptors: Floats) -> bool:
        """Tell whether the picture is further from these pictures than nearly all of them are."""
        count = parameters.FAMILIAR_NEIGHBOURS
        cosines = descriptors @ descriptors.T
        np.fill_diagonal(cosines, -1)
        theirs = np.sort(cosines)[:, -count:].mean(1)
        own = np.sort(descriptors @ self.descriptor)[-count:].mean()
        return bool(own < np.quantile(theirs, parameters.STRANGE_SHARE))
