"""What records say in each role, under the headers of their own catalogues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.cataloguing.places import coordinate_cells
from tgir.sources.remote.address import Place
from tgir.store import Filter, Reader, StoredRecord
from tgir.store.filters import comparable, items_of
from tgir.text.headers import USUAL, fit
from tgir.text.lists import terms_of

Role: TypeAlias = Literal["title", "date", "place", "subject"]
ROLES: tuple[Role, ...] = get_args(Role)
"""The roles for which values are suggested."""
LIST_SEPARATOR = "; "


@dataclass(frozen=True)
class Cells:
    """A reader of records' cells by role. `roles` is what `Index.roles` gives."""

    roles: Mapping[Place | None, Mapping[str, Sequence[str]]]

    def columns(self, root: Place | None, role: str) -> Sequence[str]:
        """Return the headers that have a role in one source's catalogue."""
        return self.roles.get(root, {}).get(role, ())

    def cells(self, record: StoredRecord, role: str) -> dict[str, str]:
        """Return a record's cells in a role, by header. A place includes its coordinates."""
        root = record.source.root
        if role == "title":
            # A record with no title has its description for a caption.
            is_title = record.caption not in self.cells(record, "description").values()
            header = [*self.columns(root, role), *self.columns(root, "description"), role][0]
            return {header: record.caption} if record.caption.strip() and is_title else {}
        wanted = set(map(comparable, self.columns(root, role) or [role]))
        cells = {
            name: cell_text(value)
            for name, value in record.metadata.items()
            if comparable(name) in wanted
        }
        cells = {name: text for name, text in cells.items() if text.strip()}
        return cells | coordinate_cells(record.metadata) if role == "place" else cells

    def text(self, record: StoredRecord, role: str) -> str:
        """Return a record's value in a role as one text. Coordinates serve if no name does."""
        cells = self.cells(record, role)
        located = coordinate_cells(record.metadata) if role == "place" else {}
        named = [text for name, text in cells.items() if name not in located]
        return ", ".join(dict.fromkeys(named) or located.values())

    def terms(self, record: StoredRecord) -> dict[str, str]:
        """Return a record's subject terms, each with the header under which it stands."""
        cells = self.cells(record, "subject").items()
        return {
            term: name for name, text in cells for term in terms_of(name, text) or [text.strip()]
        }


@dataclass(frozen=True)
class Catalogue(Cells):
    """The roles of one commit, as far as a reader may see them. It outlasts the transaction."""

    days: Ints
    """Each record's first and last day, shaped (2, keys). The first is later if it is undated."""
    has_subject: Mask
    """Which records have a subject, by key."""

    @classmethod
    def read(cls, reader: Reader) -> Self:
        """Read it through a reader that has the inverted index."""

        def days() -> Ints:
            spans = field.spans() if (field := reader.find_field("date")) else None
            return np.repeat([[1], [0]], len(visible), 1) if spans is None else spans

        visible = reader.inverted.visible
        return cls(reader.listed_roles(), reader.remembered("days", days), reader.having("subject"))

    def is_dated(self, key: int) -> bool:
        """Tell whether a record has a date that is understood."""
        return bool(key < self.days.shape[1] and self.days[0, key] <= self.days[1, key])

    def has(self, key: int, record: StoredRecord, role: str) -> bool:
        """Tell whether a record has a value in a role. "n.d." is no date."""
        return self.is_dated(key) if role == "date" else bool(self.cells(record, role))


def incomplete_keys(reader: Reader, where: Filter) -> Ints:
    """Return the keys of the records that pass a filter, and lack a role that some other has."""
    index, keys = reader.inverted, reader.keys_where(where)
    if not len(keys):
        return keys

    titled = index.visible & (index.caption_lengths > 0)
    located = [
        name for name in index.fields if USUAL in (fit(name, "latitude"), fit(name, "coordinates"))
    ]
    placed = np.logical_or.reduce([reader.having(name) for name in ("place", *located)])
    by_role = titled, reader.having("date"), placed, reader.having("subject")
    in_use = [has for has in by_role if has.any()]
    return keys[np.logical_or.reduce([~has[keys] for has in in_use])] if in_use else keys[:0]


def cell_text(value: object) -> str:
    """Write a field's value as a catalogue's cell, with the items of a list joined."""
    return LIST_SEPARATOR.join(map(str, items_of(value)))
