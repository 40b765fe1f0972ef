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
from tgir.text.messages import Message, all_of, in_quotes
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
    dating, named = date_records(reader, period), {"period": label_of(period)}
    notes = {
        Standing.WITHIN: Message("It is dated within the period ({period}).", **named),
        Standing.OVERLAPPING: Message("Its date overlaps the period ({period}).", **named),
        Standing.MENTIONING: Message("Its record mentions the period ({period}).", **named),
        Standing.UNDATED: Message(
            "It is undated, and may lie outside the period ({period}).", **named
        ),
        Standing.OUTSIDE: Message("It is dated outside the period ({period}).", **named)
        if dating.within.any() or dating.overlapping.any()
        else Message("No record is dated within the period ({period}).", **named),
    }
    return [Tier(each, records, notes[each]) for each, records in zip(notes, dating, strict=True)]


def with_phrases(
    reader: Reader, tiers: list[Tier], phrases: list[str], uses_catalogue: bool
) -> list[Tier]:
    """Move the records that lack any of the phrases out of the `tiers`, into one of their own."""
    if not phrases:
        return tiers
    only = None if uses_catalogue else LETTERING
    found = (Keywords(reader.inverted, each, correct=False, only=only) for each in phrases)
    holders = np.logical_and.reduce([each.phrase_holders() for each in found])
    quoted = all_of([in_quotes(each[:LONGEST_QUOTE]) for each in phrases])
    words = Message("the phrase {words}", words=quoted)
    words = Message("the phrases {words}", words=quoted) if phrases[1:] else words
    if not uses_catalogue:
        note = Message(
            "Its lettering does not hold {words}, and the catalogue was not searched.", words=quoted
        )
    elif holders.any():
        note = Message("Its record does not hold {words}.", words=words)
    else:
        note = Message("No record holds {words}.", words=words)
    lacking = Tier(Standing.LACKS_PHRASE, reader.inverted.visible & ~holders, note)
    return [*(Tier(each.standing, each.records & holders, each.note) for each in tiers), lacking]
