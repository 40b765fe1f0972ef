"""Explaining a keyword hit: which fields hold the query's words, and in what form."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tgir.pictures.boxes import Box
from tgir.search.text.terms import Form, Keywords, Term, main_spelling
from tgir.store import StoredRecord
from tgir.store.filters import comparable, items_of
from tgir.store.inverted import CAPTION, ID
from tgir.store.rows import LETTERING
from tgir.text.words import spellings, stem, words_of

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
    texts = list(texts_of(record))
    places = [place for term in keywords.terms if (place := _occurrence(term, texts))]
    if record.id == keywords.text.strip() or not places:
        return Explanation("Its id holds the words.")
    labels = list(dict.fromkeys(place.label for place in places))[:MOST_NAMED_FIELDS]
    verb = "hold" if labels[1:] else "holds"
    held = {place.term for place in places}
    lacking = [t for t in keywords.terms if t not in held and t.is_word and t.is_content]
    but = f", but not {quoted(keywords, lacking, 'or')}" if lacking else ""
    sentences = [f"Its {' and '.join(labels)} {verb} {'most of ' * bool(lacking)}the words{but}."]
    corrected = {p.term.typed: p.written for p in places if p.form is Form.CORRECTED}
    sentences += [f"“{typed}” was corrected to “{word}”." for typed, word in corrected.items()]
    parts = [place for place in places if place.form is Form.PART]
    sentences += [f"“{place.term.typed}” is part of “{place.written}”." for place in parts[:1]]
    return Explanation(" ".join(sentences), corrected, _box(keywords, record))


def quoted(keywords: Keywords, terms: Sequence[Term], conjunction: str = "and") -> str:
    """Quote some of a query's terms for a sentence, with adjacent ones together, and shortened."""
    runs = itertools.groupby(keywords.terms, set(terms).__contains__)
    parts = [keywords.part(list(run)) for is_quoted, run in runs if is_quoted]
    items = [f"“{part[:LONGEST_QUOTE]}{'…' * (len(part) > LONGEST_QUOTE)}”" for part in parts]
    *first, last = [*items[:MOST_QUOTES], "others"] if items[MOST_QUOTES:] else items
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def texts_of(record: StoredRecord) -> Iterator[tuple[str, str, str]]:
    """Yield each text of a record as its field's comparable name, a label for it, and the text."""
    yield CAPTION, "caption", record.caption
    yield ID, "id", record.id
    for name, value in record.metadata.items():
        yield from ((comparable(name), f"field “{name}”", str(item)) for item in items_of(value))
    yield from ((LETTERING, LETTERING, line) for line in record.lettered_lines)


def _occurrence(term: Term, texts: list[tuple[str, str, str]]) -> _Occurrence | None:
    """Find a term's best form among a record's texts, or return None if it is in none."""
    for form in Form:
        found = [each for own, each in term.found if own is form]
        fields, forms = {each.field for each in found}, {each.spelling for each in found}
        for name, label, text in texts if found else ():
            if name in fields and (written := _written(term, forms, text)):
                return _Occurrence(term, form, label, written)
    return None


def _written(term: Term, forms: set[str | None], text: str) -> str | None:
    """Return a term as `text` writes it in one of the spellings `forms`, or None if it does not."""
    words = words_of(text)
    if term.is_word:
        return next((word for word in words if not forms.isdisjoint(spellings(word))), None)
    stems, wanted = [stem(main_spelling(word)) for word in words], list(map(stem, term.words))
    is_there = any(stems[at : at + len(wanted)] == wanted for at in range(len(stems)))
    return term.typed if is_there else None


def _box(keywords: Keywords, record: StoredRecord) -> Box | None:
    """Return the box around the query's words in the line of lettering that has most of them."""
    lines: dict[int, list[Box]] = {}
    for term in keywords.terms if record.lettering else ():
        forms = {each.spelling for _, each in term.found if each.field == LETTERING}
        for word in record.lettering or () if forms else ():
            if _written(term, forms, word.text) or word.text in term.words:
                lines.setdefault(word.line, []).append(word.box)
    if not lines:
        return None
    x0, y0, x1, y1 = zip(*max(lines.values(), key=len), strict=True)
    return min(x0), min(y0), max(x1), max(y1)
