"""What a type of field, such as dates or numbers, has to say about a field's values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from tgir.arrays import Array, Ints, Mask
from tgir.errors import InputError
from tgir.store.filters import Between
from tgir.store.inverted.field_values import FieldValues

# Accession numbers such as 1938/12 are dates only now and then, so a type must read this share
# of the cells that have digits, and this share of all cells.
LEAST_READ_OF_DIGITS, LEAST_READ_OF_ALL = 0.7, 0.25


class RangeMatch(NamedTuple):
    """The values that a type can compare with a filter's range, and those that lie in it."""

    readable: Mask
    inside: Mask


class RangeProof(NamedTuple):
    """The values that are surely inside an access rule's range, and those surely outside it.

    A value that was not understood whole is in neither mask, and so opens no record.
    """

    inside: Mask
    outside: Mask


class FieldType(ABC):
    """One way to read the values of a field. Each mask and array has a place for each value.

    Every type reads every field, because a value such as 1938 is both a date and a number, and a
    field of text may hold a few dates. The first type that `fits` is the field's own. A method
    that returns None, as all do by default, leaves the question to the other types.
    """

    name: ClassVar[str]
    """What `FieldInfo.kind` calls the type."""

    def __init__(self, values: FieldValues) -> None:
        self.values = values

    @staticmethod
    def read(texts: Sequence[str], has_digits: Sequence[bool]) -> dict[str, Array]:
        """Parse a new block's values into named arrays, which come back in `values.arrays`."""
        return {}

    @abstractmethod
    def fits(self) -> bool:
        """Tell whether the field as a whole is of this type."""

    def stated(self) -> Mask | None:
        """Find the values that say something. A record without one passes `Missing`."""
        return None

    def respellings(self, texts: frozenset[str], wholly: bool) -> Mask | None:
        """Find other spellings of these texts. With `wholly`, a remark rules a value out."""
        return None

    def covered_by(self, texts: frozenset[str]) -> Mask | None:
        """Find what else a filter means by these texts. Only the field's own type is asked."""
        return None

    def match_range(self, between: Between) -> RangeMatch | None:
        """Compare the values with a filter's range, if its ends are of this type."""
        return None

    def prove_range(self, between: Between, is_own_type: bool) -> RangeProof | None:
        """Judge the values against an access rule's range. The first type that answers decides."""
        return None

    def ranks(self) -> Array | None:
        """Return a number to sort each value by, or NaN for a value that has no place."""
        return None

    def spans(self) -> Array | None:
        """Return the values' first and last days, shaped (2, values). They cross for no date."""
        return None

    def bins(self, most: int) -> list[tuple[int, int]] | None:
        """Return the first and last number of each bin, for a histogram of up to `most` bins."""
        return None

    def facet_reach(self, filled: int, totals: Ints) -> float | None:
        """Estimate how many records a facet of this field lets a visitor reach.

        Args:
            filled: How many records have the field.
            totals: How many records have each distinct term.
        """
        return None

    def _reads_most(self, is_read: Mask) -> bool:
        """Tell whether these values make up enough of the field's cells to give it their type."""
        counts = self.values.counts * self.values.is_counted
        with_digits = counts[self.values.arrays["has_digits"] > 0].sum()
        least = max(LEAST_READ_OF_DIGITS * with_digits, LEAST_READ_OF_ALL * counts.sum())
        return bool(counts[is_read].sum() >= least)


def inapplicable_range(values: FieldValues, between: Between, expected: str) -> InputError:
    """Return the error for a range on a field that has no value of the `expected` type."""
    return InputError(
        f"No value of the field {values.name!r} is a {expected}, so the range {between} cannot "
        f"apply. Its values look like {values.text(0)!r:.80}."
    )
