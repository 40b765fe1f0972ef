"""The pictures' image-text embeddings, by which words are compared with what they show."""

import numpy as np

from tgir.arrays import Array, Ints, unit_length
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery.derivations import VectorTable
from tgir.store import Snapshot


def _embeddings(snapshot: Snapshot, transform: DescriptorTransform, positions: Ints) -> Array:
    """Read embeddings as unit vectors. They are not whitened, as the text's are not either."""
    assert transform.recipe.text
    return unit_length(snapshot.read(transform.recipe.text.part, positions)).astype(np.float16)


EMBEDDINGS = VectorTable("embeddings", _embeddings)
