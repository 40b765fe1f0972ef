"""Suggesting a title, a date, a place and subjects for one picture, from the archive's records.

A picture's evidence goes in. A copy passes on all that its record says. Another view passes on its
title and place. Failing a copy, the date and the subjects are learnt from look-alikes.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from tgir.arrays import Floats, unit_length
from tgir.cataloguing import parameters
from tgir.cataloguing.cells import Catalogue, Role
from tgir.cataloguing.dates import estimate_years
from tgir.cataloguing.evidence import Evidence, Match
from tgir.cataloguing.neighbours import Neighbourhood, plain_descriptors
from tgir.cataloguing.people import People
from tgir.cataloguing.places import point_of
from tgir.cataloguing.subjects import elect
from tgir.localise.text import TextEncoder
from tgir.pictures.boxes import Box
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.gallery import Gallery
from tgir.store import StoredRecord
from tgir.store.filters import comparable
from tgir.text.dates import read_date
from tgir.text.headers import USUAL, fit
from tgir.text.messages import Message, sentences


@dataclass(frozen=True)
class Suggestion:
    """A value that a picture's record could take. tgir never writes one into a record.

    Attributes:
        role: "title", "date", "place" or "subject".
        value: The text. An estimated date is a range, such as "1935-1955", and a subject is a term.
        sure: Whether a copy says so, or two views that agree, and no match says otherwise.
        why: The reason, as a sentence for a cataloguer.
        sources: The ids of the records that it comes from, the strongest first.
        cells: The value under the catalogue's own headers. A place includes any coordinates.
        print: Which print it is about, in pixels, if the scan has several.
    """

    role: Role
    value: str
    sure: bool
    why: str
    sources: list[str]
    cells: dict[str, str] = field(default_factory=dict)
    print: Box | None = None


@dataclass(frozen=True)
class Suggester:
    """The maker of suggestions for one picture.

    `read` returns those of the records with some keys that the reader may still see.
    """

    gallery: Gallery
    catalogue: Catalogue
    evidence: Evidence
    read: Callable[[Sequence[int]], Mapping[int, StoredRecord]]
    encoder: TextEncoder | None
    people: People

    def suggest(self, roles: Collection[Role]) -> Iterator[Suggestion]:
        """Yield the suggestions for these roles. Within a role, the best comes first."""
        picture = self.evidence.query.picture
        for role in roles if picture and not picture.is_blank else ():
            if role == "subject":
                yield from self._subjects_of_copies() or self._elected_subjects()
            elif passed_on := self._passed_on(role):
                yield from passed_on
            elif role == "date":
                yield from self._estimated_date()

    @cached_property
    def _matched(self) -> list[tuple[Match, StoredRecord]]:
        records = self.read([match.key for match in self.evidence.matches])
        return [(each, records[each.key]) for each in self.evidence.matches if each.key in records]

    @cached_property
    def _around(self) -> Neighbourhood:
        return Neighbourhood(self.gallery, self.evidence.query)

    @cached_property
    def _embedding(self) -> Floats:
        picture, text = self.evidence.query.picture, self.gallery.recipe.text
        assert picture
        assert text
        return unit_length(picture.column(text.part)[0].astype(np.float32))

    def _passed_on(self, role: Role) -> list[Suggestion]:
        """Suggest each different value that the matches have, by the strongest that has it."""
        groups: dict[str, list[tuple[Match, StoredRecord, str]]] = {}
        for match, record in self._matched:
            if self.catalogue.has(match.key, record, role) and (
                text := self._value(match, record, role)
            ):
                groups.setdefault(comparable(text), []).append((match, record, text))
        copies = [group for group in groups.values() if group[0][0].is_copy]
        found: list[Suggestion] = []
        for group in list(groups.values())[: parameters.MOST_VALUES]:
            match, record, text = group[0]
            cells = self.catalogue.cells(record, role)
            doubt = self._doubt(
                match, record, copies_differ=len(copies) > 1 and not self._days_agree(role, copies)
            )
            doubt = doubt or (Message("A stronger match says otherwise.") if found else "")
            found.append(
                Suggestion(
                    role=role,
                    value=text,
                    sure=not doubt,
                    why=sentences(_relation(match, record), doubt),
                    sources=[each.id for _, each, _ in group],
                    cells=dict.fromkeys(cells, text) if role == "title" else cells,
                )
            )
        return found

    def _days_agree(self, role: Role, copies: list[list[tuple[Match, StoredRecord, str]]]) -> bool:
        """Tell whether differently written values are dates that have a day in common."""
        if role != "date":
            return False
        firsts, lasts = self.catalogue.days[:, [group[0][0].key for group in copies]]
        return bool(firsts.max() <= lasts.min())

    def _value(self, match: Match, record: StoredRecord, role: Role) -> str:
        """Return what a match may pass on in a role, which for a mere view may be nothing."""
        text = self.catalogue.text(record, role)
        if match.is_copy or role == "place":
            return text
        if role == "date" or not self.encoder or self.people.is_portrait(self._embedding):
            return ""
        text = _without_date(text)  # The other view may be of another year.
        return "" if self.people.may_be_named_in(text) else text

    def _doubt(self, match: Match, record: StoredRecord, copies_differ: bool) -> str:
        """Say why a match is no sure source, or return nothing if it is one."""
        if match.is_on_page:
            return Message("It has several prints, and its record may be about another.")
        if match.is_copy:
            return Message("The copies' records disagree.") if copies_differ else ""
        others = (other for each, other in self._matched if each is not match)
        agreements = [self._is_same_place(record, other) for other in others]
        if False in agreements:
            return Message("The matches' records disagree about the place.")
        if match.score < parameters.SURE_VIEW_SCORE:
            return Message("The match is not a strong one.")
        # A view is often catalogued by where its camera stood, which may be streets away.
        return "" if True in agreements else Message("No second record bears it out.")

    def _is_same_place(self, first: StoredRecord, second: StoredRecord) -> bool | None:
        """Tell whether two records are of one place, or return None if they do not say."""
        if (ours := point_of(first.metadata)) and (theirs := point_of(second.metadata)):
            return ours.metres_to(theirs) <= parameters.NEAR_METRES
        for role in ("title", "place"):
            texts = {
                comparable(_without_date(self.catalogue.text(r, role))) for r in (first, second)
            }
            if len(texts) == 1 and all(texts):
                return True
        return None

    def _estimated_date(self) -> Iterator[Suggestion]:
        if not (years := estimate_years(self._around, self.catalogue.days)):
            return
        records = self.read(years.keys)
        if sources := [records[key] for key in years.keys if key in records]:
            text = "-".join(dict.fromkeys(map(str, (years.first, years.last))))
            why = sentences(
                Message(
                    "It is estimated from the {count} most similar dated pictures.",
                    count=years.learnt_from,
                ),
                Message("Such a range holds the true date about four times in five."),
            )
            header = next(iter(self.catalogue.cells(sources[0], "date")), "date")
            yield Suggestion(
                "date", text, False, why, [each.id for each in sources], {header: text}
            )

    def _subjects_of_copies(self) -> list[Suggestion]:
        found: dict[str, Suggestion] = {}
        for match, record in self._matched:
            if not match.is_copy:
                continue
            doubt = self._doubt(match, record, copies_differ=False)
            why = sentences(_relation(match, record), doubt)
            for term, header in self.catalogue.terms(record).items():
                first = Suggestion("subject", term, not doubt, why, [], {header: term})
                found.setdefault(comparable(term), first).sources.append(record.id)
        return list(found.values())

    def _elected_subjects(self) -> Iterator[Suggestion]:
        positions, cosines = self._around.nearest(
            self.catalogue.has_subject, parameters.DATED_NEIGHBOURS
        )
        if len(positions) <= parameters.FAMILIAR_NEIGHBOURS or not self.encoder:
            return
        if self._around.is_strange_among(plain_descriptors(self.gallery, positions)):
            return
        keys = self.gallery.snapshot.keys[positions[: parameters.SUBJECT_NEIGHBOURS]].tolist()
        records = self.read(keys)
        terms = {key: self.catalogue.terms(record) for key, record in records.items()}
        for term, _, voters in elect(keys, cosines[: len(keys)], terms, self._shown):
            header = terms[voters[0]][term]
            if fit(header, "people") != USUAL and not self.people.may_be_named_in(term):
                why = Message(
                    "{some} of the {count} most similar pictures with subjects have it.",
                    some=len(voters),
                    count=len(keys),
                )
                sources = [records[key].id for key in voters[: parameters.MOST_SOURCES]]
                yield Suggestion("subject", term, False, why, sources, {header: term})

    def _shown(self, terms: Sequence[str]) -> Floats:
        """Measure how much more the picture shows each term than others, in standard deviations."""
        assert self.encoder
        words = self.encoder.encode(terms) - self.encoder.common
        sample = self.evidence.query.visible_sample(self.gallery, parameters.REFERENCE_PICTURES)
        usual = self.gallery.vectors(EMBEDDINGS.name).rows(sample) @ words.T
        return np.asarray((words @ self._embedding - usual.mean(0)) / (usual.std(0) + 1e-6))


def _relation(match: Match, record: StoredRecord) -> Message:
    if match.is_copy:
        return Message("{id} is a print or scan of the same exposure.", id=record.id)
    return Message("{id} is another view of this place.", id=record.id)


@lru_cache(1024)  # Each match is compared with all the others.
def _without_date(title: str) -> str:
    """Take off a date that ends a title after a comma or in brackets, as in "Main Street, 1954"."""
    starts = (found.start() for found in re.finditer(r",| [(\[]", title))
    return next(
        (title[:at] for at in starts if at and read_date(title[at + 1 :].strip("()[] ."))), title
    )
