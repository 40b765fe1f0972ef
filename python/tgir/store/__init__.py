"""Durable storage: SQLite for records, segment files for vectors. See docs/index-format.md."""

from tgir.store.derived import Derived
from tgir.store.reader import Reader
from tgir.store.rows import Source, StoredRecord
from tgir.store.snapshot import Snapshot
from tgir.store.store import Store
from tgir.store.tier_files import TierDraft, TierFiles
from tgir.store.writer import Writer

__all__ = [
    "Derived",
    "Reader",
    "Snapshot",
    "Source",
    "Store",
    "StoredRecord",
    "TierDraft",
    "TierFiles",
    "Writer",
]
