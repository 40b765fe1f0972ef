"""What a Ray actor does: `Index.add` on a chunk of records, short of writing."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tgir.arrays import Array
from tgir.describe.describer import Describer
from tgir.index.ingest import Described, Ingest
from tgir.index.results import Report
from tgir.io.decoding.limits import LIMIT_VARIABLE
from tgir.io.record import Record
from tgir.models.library import ModelLibrary
from tgir.progress import silent
from tgir.recipe import Recipe
from tgir.runtimes import select_runtime
from tgir.store import StoredRecord

Chunk = Sequence[tuple[Record, StoredRecord | None]]


@dataclass(frozen=True)
class Orders:
    """What the driver tells every actor."""

    recipe: Recipe
    models: Path | None
    megapixels: float
    defer: bool


@dataclass
class Outcome:
    """Stands in for the writer, and notes what is to be written."""

    stored: Mapping[str, StoredRecord | None] = field(default_factory=dict)
    described: list[Described] = field(default_factory=list)
    amended: list[StoredRecord] = field(default_factory=list)
    report: Report = field(default_factory=Report)
    unseen: list[Path] = field(default_factory=list)
    """The files that this machine does not have."""

    def record(self, record_id: str) -> StoredRecord | None:
        return self.stored[record_id]

    def put(
        self, records: Sequence[StoredRecord], columns: Mapping[str, Array], partial: bool
    ) -> None:
        self.described.append(Described(records, columns, partial))

    def amend(self, records: Sequence[StoredRecord]) -> None:
        self.amended += records


class Worker:
    def __init__(self, orders: Orders, device: str, cores: int) -> None:
        os.environ["TGIR_THREADS"], os.environ[LIMIT_VARIABLE] = str(cores), str(orders.megapixels)
        self._orders, self._device = orders, device
        self._describer: Describer | None = None

    def ready(self) -> None:
        """Not in the constructor, where Ray would hide an error's cause."""
        library = ModelLibrary(self._orders.models)
        self._describer = Describer(self._orders.recipe, library, select_runtime(self._device))

    def describe(self, chunk: Chunk) -> Outcome:
        assert self._describer
        outcome = Outcome({record.id: stored for record, stored in chunk})
        ingest = Ingest(outcome, self._describer, silent, self._orders.defer)
        outcome.report = ingest.run(r for r, _ in chunk)
        failed = {failure.id for failure in outcome.report.failed}
        files = (record.image for record, _ in chunk if record.id in failed)
        outcome.unseen = [f for f in files if isinstance(f, Path) and not os.path.exists(f)]  # noqa: PTH110
        outcome.stored = {}
        return outcome
