"""Text-guided image retrieval for photographic archives.

Most programs need only `read_collection`, which turns a folder and its catalogue into records, and
`Index`, which stores and searches them:

```pycon
>>> with tgir.Index.create("archive.tgir") as archive:
...     report = archive.add(tgir.read_collection("scans/", captions="catalogue.csv"))
...     hits = archive.search(text="a man with a tripod", where={"year": 1938})
>>> report.added, hits[0].id
(7, 'camera.png')

```

In the examples that follow, `index` is such an index of seven sample photographs.

An image is a path, a file's bytes, a PIL image, or an array shaped (H, W), (H, W, 3) or (H, W, 4).
Boxes and points are in pixels of the upright picture, from its top left. Every error that a user
can cause derives from `Error`, and names its remedy.

## Threads and processes

Threads may share an `Index`, and their runs, such as `add` and `sync`, take turns. A second run,
through another `Index` or process, waits five seconds for the first, and then gets a `StoreError`.
`update` and `remove` wait for no run, but only for its present commit. Readers see each commit
at their next call, and never a part of one. A commit waits only for the reads that are under way.

A forked child may use its parent's `Index` on the CPU. It loads the networks again, and runs faiss
on one thread. If any call was under way at the fork, every call in the child raises `Error` rather
than risk a hang. CUDA never survives a fork, so open the index in the child.
"""

import importlib
import logging
from typing import TYPE_CHECKING

from tgir.errors import (
    DeviceError,
    Error,
    ImageError,
    InputError,
    MassRemovalError,
    ModelError,
    StoreError,
    TooLargeError,
)

# Each name is imported on first use, so that the kernels run without the index's dependencies.
_HOMES = {
    "Between": "store.filters",
    "Chip": "index",
    "ChosenColumns": "catalogue.choices",
    "Collection": "sources.collection",
    "Contains": "store.filters",
    "Draft": "cataloguing.desk",
    "Duplicate": "index",
    "Failure": "index",
    "FieldInfo": "index",
    "Finding": "cataloguing.audit",
    "Heatmap": "localise.heatmap",
    "Hit": "index",
    "Holding": "index",
    "Index": "index",
    "Info": "index",
    "Localiser": "localise.localiser",
    "Location": "index",
    "Matches": "search.results",
    "Missing": "store.filters",
    "Not": "store.filters",
    "Overview": "cataloguing.themes",
    "Progress": "progress",
    "Recipe": "recipe",
    "Record": "sources.record",
    "Report": "index",
    "Request": "index",
    "Settings": "settings",
    "StoredRecord": "store",
    "Suggestion": "cataloguing.suggestions",
    "Theme": "cataloguing.themes",
    "Verification": "index",
    "check_picture": "pictures.images",
    "diagnose": "doctor",
    "find_prints": "pictures.prints",
    "load_preset": "presets",
    "read_collection": "sources.folders",
    "read_iiif": "sources.iiif.reading",
    "read_picture": "pictures.images",
}

if TYPE_CHECKING:
    from tgir import ops, render
    from tgir.catalogue.choices import ChosenColumns
    from tgir.cataloguing.audit import Finding
    from tgir.cataloguing.desk import Draft
    from tgir.cataloguing.suggestions import Suggestion
    from tgir.cataloguing.themes import Overview, Theme
    from tgir.doctor import diagnose
    from tgir.index import (
        Chip,
        Duplicate,
        Failure,
        FieldInfo,
        Hit,
        Holding,
        Index,
        Info,
        Location,
        Report,
        Request,
        Verification,
    )
    from tgir.localise.heatmap import Heatmap
    from tgir.localise.localiser import Localiser
    from tgir.pictures.images import check_picture, read_picture
    from tgir.pictures.prints import find_prints
    from tgir.presets import load_preset
    from tgir.progress import Progress
    from tgir.recipe import Recipe
    from tgir.search.results import Matches
    from tgir.settings import Settings
    from tgir.sources.collection import Collection
    from tgir.sources.folders import read_collection
    from tgir.sources.iiif.reading import read_iiif
    from tgir.sources.record import Record
    from tgir.store import StoredRecord
    from tgir.store.filters import Between, Contains, Missing, Not
else:

    def __getattr__(name: str) -> object:
        if name in ("ops", "render"):
            return importlib.import_module(f"tgir.{name}")
        if name in _HOMES:
            return getattr(importlib.import_module(f"tgir.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'tgir' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Between",
    "Chip",
    "ChosenColumns",
    "Collection",
    "Contains",
    "DeviceError",
    "Draft",
    "Duplicate",
    "Error",
    "Failure",
    "FieldInfo",
    "Finding",
    "Heatmap",
    "Hit",
    "Holding",
    "ImageError",
    "Index",
    "Info",
    "InputError",
    "Localiser",
    "Location",
    "MassRemovalError",
    "Matches",
    "Missing",
    "ModelError",
    "Not",
    "Overview",
    "Progress",
    "Recipe",
    "Record",
    "Report",
    "Request",
    "Settings",
    "StoreError",
    "StoredRecord",
    "Suggestion",
    "Theme",
    "TooLargeError",
    "Verification",
    "check_picture",
    "diagnose",
    "find_prints",
    "load_preset",
    "ops",
    "read_collection",
    "read_iiif",
    "read_picture",
    "render",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
