"""Explaining a keyword hit: which fields hold the query's words, and in what form."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tgir.pictures.boxes import Box
from tgir.search.text.keywords import Keywords
from tgir.search.text.passages import Passage
from tgir.search.text.terms import Form, Term
from tgir.store import StoredRecord
from tgir.store.filters import comparable, items_of
from tgir.store.inverted import CAPTION, ID
from tgir.store.rows import LETTERING
from tgir.text.messages import Header, Message, all_of, any_of, in_quotes, sentences
from tgir.text.words import words_of

MOST_NAMED_FIELDS = 3
MOST_QUOTES, LONGEST_QUOTE = 4, 60


@dataclass(frozen=True)
class Explanation:
    """What a hit tells its reader: its `why`, its corrected words, and a box in its lettering."""

    why: str
    corrected: dict[str, str] = field(default_factory=dict)
    box: Box | None = None


@dataclass(frozen=True)
class _Occurrence:
    """A term as it is `written` in a record, in the field that a sentence calls `label`."""

    term: Term
    form: Form
    label: str
    written: str


def explain(keywords: Keywords, record: StoredRecord) -> Explanation:
    """Say which fields of a record hold the words, and what was corrected or taken apart."""
    fields = {each.field for term in keywords.terms for _, each in term.found}
    texts = [(f, label, Passage(words_of(t))) for f, label, t in texts_of(record) if f in fields]
    places = [place for term in keywords.terms if (place := _occurrence(term, texts))]
    if record.id == keywords.text.strip() or not places:
        return Explanation(Message("Its id holds the words."))
    labels = list(dict.fromkeys(place.label for place in places))[:MOST_NAMED_FIELDS]
    held = {place.term for place in places}
    lacking = [t for t in keywords.terms if t not in held and _is_worth_saying(t)]
    said = [_holding(labels, any_of(quotes(keywords, lacking)) if lacking else "")]
    corrected = {p.term.typed: p.written for p in places if p.form is Form.CORRECTED}
    for typed, word in corrected.items():
        said += [Message("“{typed}” was corrected to “{word}”.", typed=typed, word=word)]
    if part := next((place for place in places if place.form is Form.PART), None):
        said += [
            Message("“{typed}” is part of “{word}”.", typed=part.term.typed, word=part.written)
        ]
    return Explanation(sentences(*said), corrected, _box(keywords, record))


def _holding(labels: Sequence[str], lacking: str) -> Message:
    """Say that some fields hold the words, apart from any that are `lacking`."""
    values = {"fields": all_of(labels), "words": lacking}
    if lacking and labels[1:]:
        return Message("Its {fields} hold most of the words, but not {words}.", **values)
    if lacking:
        return Message("Its {fields} holds most of the words, but not {words}.", **values)
    if labels[1:]:
        return Message("Its {fields} hold the words.", **values)
    return Message("Its {fields} holds the words.", **values)


def quotes(keywords: Keywords, terms: Sequence[Term]) -> list[str]:
    """Quote some of a query's terms for a sentence, with adjacent ones together, and shortened."""
    runs = itertools.groupby(keywords.terms, set(terms).__contains__)
    parts = [keywords.part(list(run)) for is_quoted, run in runs if is_quoted]
    items: list[str] = [
        in_quotes(p[:LONGEST_QUOTE] + "…" * (len(p) > LONGEST_QUOTE)) for p in parts
    ]
    return [*items[:MOST_QUOTES], Message("others")] if items[MOST_QUOTES:] else items


def texts_of(record: StoredRecord) -> Iterator[tuple[str, str, str]]:
    """Yield each text of a record as its field's comparable name, a label for it, and the text."""
    yield CAPTION, Message("caption"), record.caption
    yield ID, Message("id"), record.id
    for name, value in record.metadata.items():
        label = Message("field “{name}”", name=Header(name))
        yield from ((comparable(name), label, str(item)) for item in items_of(value))
    yield from ((LETTERING, Message("lettering"), line) for line in record.lettered_lines)


def _is_worth_saying(term: Term) -> bool:
    return term.is_initials or (term.is_word and term.is_content)


def _occurrence(term: Term, texts: list[tuple[str, str, Passage]]) -> _Occurrence | None:
    """Find a term's best form among a record's texts, or return None if it is in none."""
    for form in Form:
        found = [each for own, each in term.found if own is form]
        for name, label, passage in texts if found else ():
            forms = {each.spelling for each in found if each.field == name}
            if span := passage.find(term, forms):
                return _Occurrence(term, form, label, " ".join(passage.words[span]))
    return None


def _box(keywords: Keywords, record: StoredRecord) -> Box | None:
    """Return the box around the query's words in the line of lettering that has most of them."""
    lines: list[list[Box]] = []
    for _, line in itertools.groupby(record.lettering or (), lambda word: word.line):
        boxed = [(each, word.box) for word in line for each in words_of(word.text)]
        passage, boxes = Passage([word for word, _ in boxed]), list[Box]()
        for term in keywords.terms:
            forms = {each.spelling for _, each in term.found if each.field == LETTERING}
            if span := passage.find(term, forms):
                boxes += [box for _, box in boxed[span]]
        lines += [boxes] if boxes else []
    if not lines:
        return None
    x0, y0, x1, y1 = zip(*max(lines, key=len), strict=True)
    return min(x0), min(y0), max(x1), max(y1)
