"""Fields of plain text, which is the type of any field that no other type fits."""

import re
from functools import cached_property

import numpy as np
from anyascii import anyascii

from tgir.arrays import Array, Ints, Mask
from tgir.store.inverted.field_types.base import FieldType

# A facet lists this many terms, and is of no use if they are longer than this on average.
SHOWN_TERMS, LONGEST_FACET_TERM = 20, 80


class TextType(FieldType):
    """Values as text, which sorts without its accents, and with runs of digits as numbers."""

    name = "text"

    def fits(self) -> bool:
        """Accept any field."""
        return True

    def stated(self) -> Mask:
        """Find the values that are not empty."""
        return np.asarray(self.values.lengths > 1)  # A length includes the line break.

    def ranks(self) -> Array:
        """Return each value's place in natural order, or NaN for an empty one."""
        return self._ranks

    def facet_reach(self, filled: int, totals: Ints) -> float:
        """Count the records that have one of the commonest terms, or none if those are prose."""
        values = self.values
        mean_length = np.average(values.lengths, weights=values.counts * values.is_counted)
        if mean_length > LONGEST_FACET_TERM:
            return 0
        return min(int(np.sort(totals[totals > 1])[-SHOWN_TERMS:].sum()), filled)

    @cached_property
    def _ranks(self) -> Array:
        plain = (anyascii(self.values.text(at)).lower() for at in range(len(self.values)))
        texts = [re.sub(r"\d+", lambda run: run[0].zfill(20), text[:200]) for text in plain]
        ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
        return np.array([ranks[text] if text else np.nan for text in texts], float)
