"""The pictures in the image-text model's space, where words can be set against them."""

import math

import numpy as np

from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import VectorTable
from tgir.store import Snapshot

# For SigLIP 2. Among more pictures, the best of those that do not show the words scores higher.
LEAST_CONTRAST, PER_E_FOLD, FEWEST, MOST = 0.057, 0.005, 100, 5000


def _embeddings(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    """Not whitened: a text's embedding compares only with the model's own."""
    assert transform.recipe.text
    return unit_length(snapshot.read(transform.recipe.text.part, positions)).astype(np.float16)


EMBEDDINGS = VectorTable("embeddings", _embeddings)


def margins(gallery: Gallery, contrast: Floats, count: int, positions: Ints) -> Floats:
    """From 0 up, it shows the words more than common things, beyond luck among `count`."""
    least = LEAST_CONTRAST + PER_E_FOLD * math.log(min(max(count, FEWEST), MOST) / FEWEST)
    found = gallery.vectors(EMBEDDINGS.name).cosines(contrast, positions) - np.float32(least)
    found[np.isin(positions, gallery.blanks)] = -1
    return found
