"""The tiers of a request: the records, grouped by how they meet its period and its phrases.

Words decide the order within a tier, and the tiers decide the rest. `search.tiered` ranks by them.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from tgir.arrays import Mask
from tgir.search.dating import date_records, label_of
from tgir.search.text import Keywords
from tgir.search.text.explaining import LONGEST_QUOTE
from tgir.store import Reader
from tgir.store.rows import LETTERING
from tgir.text.requests import TypedPeriod


class Standing(IntEnum):
    """How well a record meets a request apart from its words. Higher is better."""

    LACKS_PHRASE, OUTSIDE, UNDATED, MENTIONING, OVERLAPPING, WITHIN, QUOTED = range(7)


@dataclass(frozen=True)
class Tier:
    """The records that have one standing."""

    standing: Standing
    records: Mask
    """A mask by key."""
    note: str = ""
    """The sentence that tells a reader of their standing."""


def period_tiers(reader: Reader, period: TypedPeriod | None) -> list[Tier]:
    """Group the visible records by their dates. Without a period, all count as within it."""
    if not period:
        return [Tier(Standing.WITHIN, reader.inverted.visible)]
    dating, named = date_records(reader, period), f"the period ({label_of(period)})"
    is_held = dating.within.any() or dating.overlapping.any()
    outside = f"It is dated outside {named}." if is_held else f"No record is dated within {named}."
    return [
        Tier(Standing.WITHIN, dating.within, f"It is dated within {named}."),
        Tier(Standing.OVERLAPPING, dating.overlapping, f"Its date overlaps {named}."),
        Tier(Standing.MENTIONING, dating.mentioning, f"Its record mentions {named}."),
        Tier(Standing.UNDATED, dating.undated, f"It is undated, and may lie outside {named}."),
        Tier(Standing.OUTSIDE, dating.outside, outside),
    ]


def with_phrases(
    reader: Reader, tiers: list[Tier], phrases: list[str], uses_catalogue: bool
) -> list[Tier]:
    """Move the records that lack any of the phrases out of the `tiers`, into one of their own."""
    if not phrases:
        return tiers
    only = None if uses_catalogue else LETTERING
    found = (Keywords(reader.inverted, each, correct=False, only=only) for each in phrases)
    holders = np.logical_and.reduce([each.phrase_holders() for each in found])
    quoted = " and ".join(f"“{each[:LONGEST_QUOTE]}”" for each in phrases)
    subject = "Its record does not hold" if holders.any() else "No record holds"
    note = f"{subject} the phrase{'s' * (len(phrases) > 1)} {quoted}."
    if not uses_catalogue:
        note = f"Its lettering does not hold {quoted}, and the catalogue was not searched."
    lacking = Tier(Standing.LACKS_PHRASE, reader.inverted.visible & ~holders, note)
    return [*(Tier(each.standing, each.records & holders, each.note) for each in tiers), lacking]
