"""The records of one folder, bucket or IIIF collection, with an account of what was passed over."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, overload

from tgir.catalogue.choices import CatalogueReading, ChosenColumns
from tgir.catalogue.rows import Row
from tgir.sources.listing import name_of
from tgir.sources.record import Record
from tgir.sources.remote.address import Place
from tgir.sources.source import Source


class Skipped(NamedTuple):
    """A canvas or document that gives no record, such as a sound.

    Attributes:
        id: Its id or address.
        reason: A clause that says what it is, or what it lacks.
    """

    id: str
    reason: str


class Holdings(NamedTuple):
    """What an index already has of a collection, which decides how that is read again."""

    columns: ChosenColumns
    """The columns by which the catalogue was last read."""
    sources: Callable[[], Mapping[str, Source]]
    """Gives each record's source by id. This is called only if it spares reading objects."""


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
    """How the catalogue was read, if there was one."""
    has_several_origins: bool = False
    """Whether the catalogue's rows came from several files or sheets."""
    doubtful: frozenset[str] = frozenset()
    """The names of files, and addresses of IIIF documents, that may hold more than was seen."""
    records_for: Callable[[Mapping[str, Source]], list[Record]] | None = None
    """Gives the wording of stored records whose pictures were not found."""


class Collection(Sequence[Record]):
    """A sequence of records, which also tells what could not be matched or was passed over.

    `tgir.read_collection` and `tgir.read_iiif` make one, and `Index.add` takes it.

    Attributes:
        root: The folder or address that was read.
    """

    def __init__(
        self, root: Place, read: Callable[[Holdings | None], Findings], findings: Findings | None
    ) -> None:
        """Wrap what was found, and the function that can `read` it again for an index.

        Without `findings`, reading waits until an index or a caller needs the records.
        """
        self.root, self._read, self._findings = root, read, findings
        self._waits_for_an_index = findings is None

    @property
    def findings(self) -> Findings:
        """The records and the whole account, which are read now if they have not been."""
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
        """The names of the files that no row of the catalogue names."""
        return self.findings.files_without_row

    @property
    def other_files(self) -> Counter[str]:
        """The number of files with each suffix that were not taken for pictures."""
        return self.findings.other_files

    @property
    def disagreements(self) -> list[str]:
        """A line for each picture whose rows disagree, naming those rows and the fields."""
        return self.findings.disagreements

    @property
    def notes(self) -> list[str]:
        """Sentences for its owner on how the catalogue was read."""
        return self.findings.notes

    @property
    def left_out(self) -> list[Record]:
        """The records of the pictures that `only_catalogued` has left out for want of a row."""
        return self.findings.left_out

    @property
    def skipped(self) -> list[Skipped]:
        """The canvases and IIIF documents that hold no picture, each with its reason."""
        return self.findings.skipped

    @property
    def unread(self) -> dict[str, str]:
        """The reason for each manifest or object that could not be read. Their records stay."""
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
        """Return the collection as one index must take it. `Index.add` calls this itself.

        The catalogue is read by the columns which that index took before, and an object that it
        holds unchanged is not opened.

        Args:
            holdings: What the index has of this collection.

        Raises:
            InputError: The catalogue has lost one of those columns.
        """
        if not self._waits_for_an_index:
            reading = self.findings.reading
            if reading is None or reading.is_settled(holdings.columns):
                return self
        return type(self)(self.root, self._read, self._read(holdings))

    def records_for(self, known: Mapping[str, Source]) -> list[Record]:
        """Return what the catalogue or manifests say of records whose pictures were not found.

        Args:
            known: The stored sources of those records, by id.
        """
        return self.findings.records_for(known) if self.findings.records_for and known else []

    def may_hide(self, source: Source) -> bool:
        """Tell whether a stored picture lay in a part that was not read, and may still be there."""
        if not (doubtful := self.findings.doubtful):
            return False
        return not doubtful.isdisjoint((self.root, name_of(source.path), *source.trail))
