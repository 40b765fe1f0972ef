"""Fields whose cells are lists of terms, such as "ships; cranes".

A block keeps each cell that may be a list both whole and as its terms, since only the field as a
whole shows whether a semicolon separates terms or belongs to prose.
"""

import numpy as np

from tgir.store.inverted.block import ValueKind
from tgir.store.inverted.field_types.base import FieldType
from tgir.store.inverted.field_values import FieldValues
from tgir.text.headers import is_named_like_a_list

# A field holds lists if this share of its cells have separators, and this share of their terms
# recur. Prose has semicolons too, but its pieces are long and seldom recur.
LEAST_SPLIT, LEAST_RECURRING, LONGEST_TERM = 0.05, 1 / 3, 60


class ListType(FieldType):
    """Values that a filter matches term by term. The other types read and sort the terms."""

    name = "list"

    def fits(self) -> bool:
        """Tell whether the field's cells are taken apart."""
        return self.values.is_split


def holds_lists(values: FieldValues) -> bool:
    """Decide from a field's name and values whether its cells should be taken apart."""
    is_compound, is_term = values.kinds == ValueKind.COMPOUND, values.kinds == ValueKind.TERM
    if not is_compound.any() or is_named_like_a_list(values.name):
        return bool(is_compound.any())
    totals = np.bincount(values.groups, values.counts * ~is_compound)[values.groups]
    term_counts = values.counts[is_term]
    return bool(
        len(np.unique(values.hashes[is_compound])) > 1
        and values.counts[is_compound].sum() >= LEAST_SPLIT * values.counts[~is_term].sum()
        and np.average(totals[is_term] > 1, weights=term_counts) >= LEAST_RECURRING
        and np.average(values.lengths[is_term], weights=term_counts) <= LONGEST_TERM
    )
