"""The inverted index: from a word or a field's value to the records that hold it.

It is derived from the database, in immutable blocks that follow its log of changes.
"""

from tgir.store.inverted.block import (
    CAPTION,
    ID,
    Postings,
    code_term,
    hashes,
    pair_terms,
    word_term,
)
from tgir.store.inverted.block_set import BlockSet
from tgir.store.inverted.field_index import FieldIndex
from tgir.store.inverted.index import Columns, InvertedIndex

__all__ = [
    "CAPTION",
    "ID",
    "BlockSet",
    "Columns",
    "FieldIndex",
    "InvertedIndex",
    "Postings",
    "code_term",
    "hashes",
    "pair_terms",
    "word_term",
]
