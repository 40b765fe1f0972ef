"""A request's reading: what the parser makes of a text, in the light of one index's records.

The parser knows only the language. The records tell it that "Sans Souci" is a name, and that a text
is an id or a pasted caption, in which nothing is an operator.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from tgir.arrays import Mask
from tgir.errors import InputError
from tgir.search import parameters
from tgir.search.dating import as_range, has_dates, label_of
from tgir.search.text import Keywords
from tgir.search.text.explaining import texts_of
from tgir.store import Reader
from tgir.store.filters import Between
from tgir.store.inverted import ID
from tgir.text.messages import Message
from tgir.text.requests import ParsedRequest, parse
from tgir.text.requests.operators import take_signed
from tgir.text.words import words_of

MOST_ALTERNATIVES, MOST_PHRASES, MOST_EXCLUDED = 8, 16, 16
MOST_RECORDS_READ = 100

ChipKind: TypeAlias = Literal["words", "either", "phrase", "without", "period"]


@dataclass(frozen=True)
class Chip:
    """One part of a request, as a page shows it beside the search box.

    Attributes:
        kind: "words", "either", "phrase", "without" or "period".
        label: The part itself, such as "Mayo" or "before 1930".
        text: The request without this part, which may be empty. A phrase only loses its quotation
            marks.
    """

    kind: ChipKind
    label: str
    text: str


@dataclass(frozen=True)
class Request:
    """How a search reads a text.

    Attributes:
        text: The text as it was given.
        words: What is searched for, without the framing, the period and the exclusions. It is empty
            if the text has nothing else.
        phrases: The quoted parts of `words`, which a record must hold in a row.
        without: The things that are not wanted.
        period: When the pictures should be dated, or None. It also serves as a filter's value.
        either: The alternatives in `words`, if it has an "or". Each is searched for on its own.
        chips: All these parts, to be shown to a reader. A text that is taken as typed has none.
    """

    text: str
    words: str
    phrases: list[str] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    period: Between | None = None
    either: list[str] = field(default_factory=list)
    chips: list[Chip] = field(default_factory=list, repr=False)


def read_request(reader: Reader, text: str, uses_catalogue: bool = True) -> ParsedRequest | None:
    """Parse a query's text, or return None if it is to be searched for as it was typed.

    Raises:
        InputError: It has too many alternatives, phrases or exclusions.
    """

    def is_name(words: str) -> bool:
        found = Keywords(reader.inverted, words, correct=False).in_a_row()
        return any(each.is_in_name for each in found)

    parsed = parse(text, is_name=is_name)
    # Where no date can be compared with it, a plain year is best looked for as a word.
    if parsed and parsed.period and not (uses_catalogue and has_dates(reader)):
        parsed = parse(text, is_name=is_name, plain_years=False)
    if not parsed or reader.find_key(text.strip()) is not None:
        return None
    if len(words_of(text)) >= parameters.SHORTEST_PASTED and quoting_records(reader, text).any():
        return None
    for name, parts, most in (
        (Message("alternatives"), parsed.subjects, MOST_ALTERNATIVES),
        (Message("quoted phrases"), parsed.quotations, MOST_PHRASES),
        (Message("exclusions"), parsed.without, MOST_EXCLUDED),
    ):
        if len(parts) > most:
            raise InputError(
                Message(
                    "A request takes at most {most} {parts}. "
                    "Give fewer, or search for it literally.",
                    most=most,
                    parts=name,
                )
            )
    return parsed


def quoting_records(reader: Reader, text: str) -> Mask:
    """Return a mask, by key, of the records that a text is taken from.

    The text is their whole caption, their id without its suffix, or a long run of their words.
    """
    words = Keywords(reader.inverted, text, correct=False)
    holders, in_a_row = np.zeros_like(reader.inverted.visible), words.in_a_row()
    holders[words.whole_captions(in_a_row)] = True
    found = in_a_row if len(words_of(text)) >= parameters.SHORTEST_QUOTATION else []
    if len(text.split()) == 1:
        found = [each for each in words.whole_codes() if each.field == ID]
    for each in found:
        holders[each.keys] = True
    # The inverted index has no punctuation, but "Hotel Mayo" is not the title "hotel -Mayo".
    if holders.any() and take_signed(text)[1]:
        records = reader.records(np.flatnonzero(holders)[:MOST_RECORDS_READ].tolist())
        holders[:], typed = False, _plain(text)
        for key, record in records.items():
            holders[key] = any(typed in _plain(own) for *_, own in texts_of(record))
    return holders


def as_request(text: str, parsed: ParsedRequest | None) -> Request:
    """Give a parsed text the form in which a program or a page sees it."""
    if not parsed:
        return Request(text, text)
    subjects = [parsed.words(each) for each in parsed.subjects]
    phrases = list(dict.fromkeys(p for each in parsed.subjects for p in parsed.phrases(each)))

    def chip(kind: ChipKind, label: str, rest: ParsedRequest, quoted: Sequence[str]) -> Chip:
        return Chip(kind, label, _written(rest, quoted))

    kind: ChipKind = "either" if subjects[1:] else "words"
    chips = [
        chip(kind, label, replace(parsed, subjects=_others(parsed.subjects, subject)), phrases)
        for subject, label in zip(parsed.subjects, subjects, strict=True)
        if subjects[1:] or label not in phrases
    ]
    chips += [chip("phrase", each, parsed, _others(phrases, each)) for each in phrases]
    if parsed.period:
        chips += [chip("period", label_of(parsed.period), replace(parsed, period=None), phrases)]
    chips += [
        chip("without", each, replace(parsed, without=_others(parsed.without, each)), phrases)
        for each in parsed.without
    ]
    return Request(
        text=text,
        words=" or ".join(subjects),
        phrases=phrases,
        without=list(parsed.without),
        period=as_range(parsed.period.days) if parsed.period else None,
        either=subjects if subjects[1:] else [],
        chips=chips,
    )


def _written(parsed: ParsedRequest, quoted: Sequence[str]) -> str:
    """Write a request's parts as a text that is read as those parts again."""
    subjects = " OR ".join(parsed.words(each, quoted) for each in parsed.subjects)
    period = parsed.period.typed if parsed.period else ""
    without = (f"-{each}" if each.isalpha() else f'-"{each}"' for each in parsed.without)
    return " ".join(filter(None, [subjects, period, *without]))


def _others(items: Sequence[str], item: str) -> list[str]:
    return [each for each in items if each != item]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
