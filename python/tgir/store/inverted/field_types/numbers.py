"""Fields of numbers, written with a decimal point or a decimal comma."""

import math
from collections.abc import Sequence

import numpy as np

from tgir.arrays import Array, Ints
from tgir.store.filters import Between
from tgir.store.inverted.field_types.base import FieldType, RangeMatch, RangeProof
from tgir.store.inverted.field_types.text import TextType
from tgir.store.inverted.field_values import FieldValues
from tgir.text.numbers import Notation, notation, read_number


class NumberType(FieldType):
    """Values as numbers. One decimal comma in a field makes its 1.200 mean 1200, and 1,200 1.2."""

    name = "number"

    def __init__(self, values: FieldValues) -> None:
        super().__init__(values)
        self._as_english, notations = values.arrays["numbers"], values.arrays["notations"]
        self._has_point = notations == Notation.POINT_AND_THREE
        self._has_comma = notations == Notation.COMMA_AND_THREE
        self.numbers: Array = self._as_english.copy()
        """Each value's number, or NaN if it is none."""
        if (notations == Notation.DECIMAL_COMMA).any():
            self.numbers[self._has_point] = np.round(self.numbers[self._has_point] * 1000)
            self.numbers[self._has_comma] /= 1000
        self._is_number = ~np.isnan(self.numbers)

    @staticmethod
    def read(texts: Sequence[str], has_digits: Sequence[bool]) -> dict[str, Array]:
        """Store each value's number as English writes it, and how its separators are placed."""
        numbers = np.full(len(texts), math.nan)
        notations = np.full(len(texts), Notation.NO_DIGITS, np.uint8)
        for at in np.flatnonzero(has_digits).tolist():
            numbers[at], notations[at] = read_number(texts[at]), notation(texts[at])
        return {"numbers": numbers, "notations": notations}

    def fits(self) -> bool:
        """Tell whether most of the field's cells are numbers."""
        return self._reads_most(self._is_number)

    def match_range(self, between: Between) -> RangeMatch | None:
        """Find the numbers from one end of the range to the other."""
        if not between.numbers:
            return None
        low, high = between.numbers
        return RangeMatch(self._is_number, (self.numbers >= low) & (self.numbers <= high))

    def prove_range(self, between: Between, is_own_type: bool) -> RangeProof | None:
        """Judge each number in both notations, as only other records tell what 1.200 means."""
        if not between.numbers:
            return None
        low, high = between.numbers
        other = self._as_english * np.select([self._has_point, self._has_comma], [1000, 0.001], 1)
        least, most = np.minimum(self._as_english, other), np.maximum(self._as_english, other)
        # A value that is no number is NaN here, which fails every comparison.
        return RangeProof((least >= low) & (most <= high), (most < low) | (least > high))

    def ranks(self) -> Array:
        """Return the numbers themselves."""
        return self.numbers

    def facet_reach(self, filled: int, totals: Ints) -> float:
        """Count half of what the same terms would reach as text, as few browse by a number."""
        return TextType(self.values).facet_reach(filled, totals) / 2
