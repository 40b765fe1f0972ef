"""Reading all that verification needs of a picture, whether it is stored or a new query.

Besides the stored columns, it needs a few that are derived from them. A stored picture's are read
from the tiers, and a new one's are worked out. Each reader remembers what it has read.
"""

from functools import cache

from tgir.arrays import Array, Ints
from tgir.describe.columns import THUMBNAIL
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import PLACES
from tgir.search.verification.outlines import OUTLINES, SPECTRA, outlines, spectra
from tgir.search.verification.pairs import ColumnReader

DERIVED = SPECTRA, OUTLINES, PLACES


def stored_columns(gallery: Gallery, positions: Ints) -> ColumnReader:
    """Return a reader of the stored and the `DERIVED` columns of the pictures at some positions."""

    @cache
    def read(name: str) -> Array:
        if any(name == each.name for each in DERIVED):
            return gallery.slots.gather(name, positions)
        return gallery.snapshot.read(name, positions)

    return read


def query_columns(gallery: Gallery, query: QueryFeatures) -> ColumnReader:
    """Return such a reader for a query's picture, with a row for each of its augmentations."""
    picture = query.picture
    assert picture
    if picture.is_stored:
        return stored_columns(gallery, query.own[:1])

    @cache
    def read(name: str) -> Array:
        if name == PLACES.name:
            return gallery.transform.places(picture.column)
        derive = {SPECTRA.name: spectra, OUTLINES.name: outlines}.get(name)
        return derive(picture.column(THUMBNAIL)) if derive else picture.column(name)

    return read
