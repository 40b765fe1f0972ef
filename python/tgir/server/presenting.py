"""How records and fields are put before a reader: in their language, and with readable labels."""

import re
from collections import Counter
from functools import cached_property
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

import tgir
from tgir.cataloguing.cells import Cells
from tgir.server import shapes
from tgir.server.languages import Asked, Language
from tgir.server.links import filled_in, first_web_address, gaps_in
from tgir.server.settings import Settings
from tgir.store.filters import comparable
from tgir.text.headers import USUAL, fit
from tgir.text.messages import Message

Shown = TypeVar("Shown", bound=shapes.Record)

_WORDS = (
    *(Message("Title"), Message("Description"), Message("Date"), Message("Year")),
    *(Message("Creator"), Message("Photographer"), Message("Place"), Message("Subject")),
    *(Message("Subjects"), Message("Rights"), Message("Collection"), Message("Identifier")),
    *(Message("Source"), Message("Notes"), Message("Link"), Message("Lettering")),
    *(Message("Latitude"), Message("Longitude")),
)
_TRANSLATED = {word.lower(): word for word in _WORDS}
_SPELT_OUT = {"lat": "latitude", "lon": "longitude", "lng": "longitude", "url": "link"}
_SPELT_OUT |= {"nav date": "date", "id": "identifier"}


def readable(header: str) -> str:
    """Turn a header such as "dcterms:dateCreated" or "PHOTO_NO" into words for a reader."""
    words = re.sub(r"^[a-z]+[:.](?=\w)", "", header)
    words = re.sub(r"(?<=[a-z]{2})[A-Z](?=[a-z])", lambda hump: f" {hump[0].lower()}", words)
    words = " ".join(words.replace("_", " ").split()) or header
    if known := _TRANSLATED.get(_SPELT_OUT.get(words.lower(), words.lower())):
        return known
    # A short word in capitals is probably an abbreviation.
    return words.capitalize() if words.isupper() and words[5:] else words[:1].upper() + words[1:]


class Presenter:
    """What one request is shown of an index. It reads the index, so use it on a worker thread."""

    def __init__(self, index: tgir.Index, settings: Settings, language: Language) -> None:
        self._index, self._settings, self.language = index, settings, language

    def record(self, kind: type[Shown], record: tgir.StoredRecord, /, **more: Any) -> Shown:
        """Describe a record as its card shows it, with `more` for the answer's other attributes."""
        cells, template = self._cells, self._settings.record_link
        link = filled_in(template, record) if template else None
        summary = {
            "date": cells.text(record, "date"),
            "creator": cells.text(record, "creator"),
            "link": link or first_web_address(cells.cells(record, "link").values()),
        }
        own = {name: getattr(record, name) for name in ("id", "caption", "metadata", "size")}
        return kind.model_validate(own | summary | more)

    def reason(self, why: str) -> str:
        """Put a hit's reason in the reader's language, with its fields under their headings."""
        return self.language.say(why, lambda name: self._headings.get(comparable(name), name))

    def field(self, field: tgir.FieldInfo) -> dict[str, Any]:
        """Return the attributes that name a field in an answer."""
        heading = self._headings.get(field.name, field.label)
        return {"name": field.name, "label": field.label, "kind": field.kind, "heading": heading}

    def suits_browsing(self, field: tgir.FieldInfo) -> bool:
        """Tell whether a field is a facet. Coordinates and descriptions never are."""
        places = ("latitude", "longitude", "coordinates")
        described = (
            name for roles in self._cells.roles.values() for name in roles.get("description", ())
        )
        is_prose = field.name in map(comparable, described)
        return (
            field.is_facet
            and not is_prose
            and all(fit(field.name, each) != USUAL for each in places)
        )

    def links(self, record: tgir.StoredRecord | None = None) -> list[shapes.Link]:
        """Return the archive's links for a record, or with None those that are about no record."""
        chosen = (each for each in self._settings.links if bool(gaps_in(each.url)) == bool(record))
        return [
            shapes.Link(label=self.language.choose(each.label), url=url)
            for each in chosen
            if (url := filled_in(each.url, record) if record else each.url)
        ]

    @cached_property
    def fields(self) -> list[tgir.FieldInfo]:
        """The index's fields, the most useful first."""
        return self._index.field_info()

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self._index.roles())

    @cached_property
    def _headings(self) -> dict[str, str]:
        columns_of = Counter(field.role for field in self.fields)

        def heading(field: tgir.FieldInfo) -> str:
            # A role says more than a header such as "Geogr_Bezug" does, if it has no other column.
            is_for_machines = re.search(r"\w[_:.]\w", field.label) and columns_of[field.role] == 1
            return self.language.say(readable((is_for_machines and field.role) or field.label))

        made = {field.name: heading(field) for field in self.fields}
        uses = Counter(made.values())
        # Fields that would read alike keep their own spelling, so that they can be told apart.
        for field in (f for f in self.fields if uses[made[f.name]] > 1 and f.name != f.role):
            made[field.name] = field.label
        labels = self._settings.labels.items()
        return made | {comparable(name): self.language.choose(label) for name, label in labels}


async def _of_request(request: Request, language: Asked) -> Presenter:
    return Presenter(request.app.state.index, request.app.state.settings, language)


Presenting = Annotated[Presenter, Depends(_of_request)]
