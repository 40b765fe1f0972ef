"""Durable storage: SQLite and segment files. See docs/reference/index-format.md."""

from tgir.store.derived import Derived, TierFiles, TierWriter
from tgir.store.filters import Filter
from tgir.store.reader import Reader
from tgir.store.restriction import Restriction
from tgir.store.rows import Provenance, StoredRecord
from tgir.store.snapshot import Snapshot
from tgir.store.store import Store
from tgir.store.tier_arrays import DamagedTierError, TierArray, TierDraft
from tgir.store.writer import Writer

__all__ = [
    "DamagedTierError",
    "Derived",
    "Filter",
    "Provenance",
    "Reader",
    "Restriction",
    "Snapshot",
    "Store",
    "StoredRecord",
    "TierArray",
    "TierDraft",
    "TierFiles",
    "TierWriter",
    "Writer",
]
