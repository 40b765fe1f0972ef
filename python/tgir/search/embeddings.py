"""The pictures' image-text embeddings, by which words are compared with what they show."""

import math

import numpy as np

from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.search import parameters
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import VectorTable
from tgir.store import Snapshot


def _embeddings(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    """Read embeddings as unit vectors. They are not whitened, as the text's are not either."""
    assert transform.recipe.text
    return unit_length(snapshot.read(transform.recipe.text.part, positions)).astype(np.float16)


EMBEDDINGS = VectorTable("embeddings", _embeddings)


def shown_margins(gallery: Gallery, contrast: Floats, count: int, positions: Ints) -> Floats:
    """Measure how surely each picture shows some words. From 0 up, it is taken to show them.

    `contrast` is the words' embedding less that of common things. The margin is a picture's product
    with it, less what luck would give one of `count` pictures. A blank picture gets -1.
    """
    fewest, most = parameters.SHOWN_GALLERY_RANGE
    e_folds = math.log(min(max(count, fewest), most) / fewest)
    least = parameters.SHOWN_CONTRAST + parameters.SHOWN_CONTRAST_GROWTH * e_folds
    found = gallery.vectors(EMBEDDINGS.name).cosines(contrast, positions) - np.float32(least)
    found[np.isin(positions, gallery.blanks)] = -1
    return found
