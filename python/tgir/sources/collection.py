"""The records of one folder, bucket or IIIF collection, with an account of what was passed over."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, overload

from tgir.catalogue.choices import CatalogueReading, ChosenColumns
from tgir.catalogue.reading import Row
from tgir.sources.listing import name_of
from tgir.sources.record import Record
from tgir.sources.remote.address import Place
from tgir.sources.source import Source


class Skipped(NamedTuple):
    """A canvas or document that gives no record, such as a sound."""

    id: str
    reason: str


class Holdings(NamedTuple):
    """What an index already has of a collection."""

    columns: ChosenColumns
    sources: Callable[[], Mapping[str, Source]]
    """It gives each record's source by id, and is called only if that spares reading objects."""


@dataclass(frozen=True)
class Findings:
    """The result of reading a collection. `Collection` describes the fields that it shows."""

    records: list[Record]
    rows_without_file: list[Row] = field(default_factory=list)
    ambiguous_rows: list[Row] = field(default_factory=list)
    files_without_row: list[str] = field(default_factory=list)
    other_files: Counter[str] = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: list[Record] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    reading: CatalogueReading | None = None
    doubtful: frozenset[str] = frozenset()
    """The names of files, and addresses of IIIF documents, that may hold more than was seen."""
    records_for: Callable[[Mapping[str, Source]], list[Record]] | None = None


class Collection(Sequence[Record]):
    """A sequence of records, which also tells what could not be matched or was passed over.

    `tgir.read_collection` and `tgir.read_iiif` make one, and `Index.add` takes it.

    Attributes:
        root: The folder or address that was read.
    """

    def __init__(
        self, root: Place, read: Callable[[Holdings | None], Findings], findings: Findings | None
    ) -> None:
        """Without `findings`, reading waits until an index or a caller needs the records."""
        self.root, self._read, self._findings = root, read, findings
        self._waits_for_an_index = findings is None

    @property
    def findings(self) -> Findings:
        """All that was found."""
        if self._findings is None:
            self._findings = self._read(None)
        return self._findings

    @property
    def records(self) -> list[Record]:
        """A record for each picture."""
        return self.findings.records

    @property
    def rows_without_file(self) -> list[Row]:
        """The catalogue's rows that gave no picture its wording."""
        return self.findings.rows_without_file

    @property
    def ambiguous_rows(self) -> list[Row]:
        """The rows that could mean any of several files, and so were given to none."""
        return self.findings.ambiguous_rows

    @property
    def files_without_row(self) -> list[str]:
        """The files that no row names."""
        return self.findings.files_without_row

    @property
    def other_files(self) -> Counter[str]:
        """How many files with each suffix were not taken for pictures."""
        return self.findings.other_files

    @property
    def disagreements(self) -> list[str]:
        """Each picture whose rows do not agree on some field, with their lines and the fields."""
        return self.findings.disagreements

    @property
    def notes(self) -> list[str]:
        """What its owner should know of how the catalogue was read."""
        return self.findings.notes

    @property
    def left_out(self) -> list[Record]:
        """With `only_catalogued`, the pictures that have no row."""
        return self.findings.left_out

    @property
    def skipped(self) -> list[Skipped]:
        """The canvases and IIIF documents that hold no picture, each with its reason."""
        return self.findings.skipped

    @property
    def unread(self) -> dict[str, str]:
        """Why each manifest or object could not be read. Their records are never removed."""
        return self.findings.unread

    @overload
    def __getitem__(self, at: int) -> Record: ...
    @overload
    def __getitem__(self, at: slice) -> list[Record]: ...
    def __getitem__(self, at: int | slice) -> Record | list[Record]:
        return self.records[at]

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)

    def for_index(self, holdings: Holdings) -> Self:
        """Return the collection as one index must take it.

        The catalogue is read by the columns which that index took before, and an object that it
        holds unchanged is not opened.

        Raises:
            InputError: The catalogue has lost one of those columns.
        """
        if not self._waits_for_an_index:
            reading = self.findings.reading
            if reading is None or reading.is_settled(holdings.columns):
                return self
        return type(self)(self.root, self._read, self._read(holdings))

    def records_for(self, known: Mapping[str, Source]) -> list[Record]:
        """Return what the catalogue says of records whose files this folder no longer shows."""
        return self.findings.records_for(known) if self.findings.records_for and known else []

    def may_hide(self, source: Source) -> bool:
        """Tell whether a picture lay in a part that could not be read, and may still be there."""
        if not (doubtful := self.findings.doubtful):
            return False
        return not doubtful.isdisjoint((self.root, name_of(source.path), *source.trail))
