"""Telling a reader where a record holds the words."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tgir.pictures.boxes import Box
from tgir.search.text.terms import Form, Keywords, Term
from tgir.store import StoredRecord
from tgir.store.filters import comparable, items_of
from tgir.store.inverted import CAPTION, ID
from tgir.store.rows import LETTERING
from tgir.text.words import spellings, stem, words_of

MOST_NAMED_FIELDS = 3


@dataclass(frozen=True)
class Explanation:
    """For a hit."""

    why: str
    corrected: dict[str, str] = field(default_factory=dict)
    box: Box | None = None


@dataclass(frozen=True)
class _Place:
    term: Term
    form: Form
    label: str
    written: str


def explain(keywords: Keywords, record: StoredRecord) -> Explanation:
    """It names the fields that hold the words, and says what was corrected or taken apart."""
    texts = list(_texts(record))
    places = [place for term in keywords.terms if (place := _place(term, texts))]
    if record.id == keywords.text.strip() or not places:
        return Explanation("Its id holds the words.")
    labels = list(dict.fromkeys(place.label for place in places))[:MOST_NAMED_FIELDS]
    verb = "hold" if labels[1:] else "holds"
    sentences = [f"Its {' and '.join(labels)} {verb} the words."]
    corrected = {p.term.typed: p.written for p in places if p.form is Form.CORRECTED}
    sentences += [f"“{typed}” was corrected to “{word}”." for typed, word in corrected.items()]
    parts = [place for place in places if place.form is Form.PART]
    sentences += [f"“{place.term.typed}” is part of “{place.written}”." for place in parts[:1]]
    return Explanation(" ".join(sentences), corrected, _box(keywords, record))


def _texts(record: StoredRecord) -> Iterator[tuple[str, str, str]]:
    """Each with its field's comparable name, and what a sentence calls it."""
    yield CAPTION, "caption", record.caption
    yield ID, "id", record.id
    for name, value in record.metadata.items():
        yield from ((comparable(name), f"field “{name}”", str(item)) for item in items_of(value))
    yield from ((LETTERING, LETTERING, line) for line in record.lettered_lines)


def _place(term: Term, texts: list[tuple[str, str, str]]) -> _Place | None:
    """Where its best form stands. Only the fields in which some record has it are read."""
    for form in Form:
        found = [each for own, each in term.found if own is form]
        fields, forms = {each.field for each in found}, {each.spelling for each in found}
        for name, label, text in texts if found else ():
            if name in fields and (written := _written(term, forms, text)):
                return _Place(term, form, label, written)
    return None


def _written(term: Term, forms: set[str | None], text: str) -> str | None:
    words = words_of(text)
    if term.is_word:
        return next((word for word in words if not forms.isdisjoint(spellings(word))), None)
    stems, wanted = [stem(spellings(word)[0]) for word in words], list(map(stem, term.words))
    is_there = any(stems[at : at + len(wanted)] == wanted for at in range(len(stems)))
    return term.typed if is_there else None


def _box(keywords: Keywords, record: StoredRecord) -> Box | None:
    """Around the query's words in the line of lettering that has most of them."""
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
