"""Text-guided image retrieval for photographic archives."""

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
    "ChosenColumns": "catalogue.choices",
    "Collection": "sources.collection",
    "Contains": "store.filters",
    "Duplicate": "index",
    "Failure": "index",
    "FieldInfo": "index",
    "Heatmap": "localise.heatmap",
    "Hit": "index",
    "Holding": "index",
    "Index": "index",
    "Info": "index",
    "Localiser": "localise.localiser",
    "Location": "index",
    "Not": "store.filters",
    "Progress": "progress",
    "Recipe": "recipe",
    "Record": "sources.record",
    "Report": "index",
    "Settings": "settings",
    "StoredRecord": "store",
    "Verification": "index",
    "check_picture": "pictures.images",
    "diagnose": "doctor",
    "load_preset": "presets",
    "read_collection": "sources.folders",
    "read_iiif": "sources.iiif.reading",
    "read_picture": "pictures.images",
}

if TYPE_CHECKING:
    from tgir import ops, render
    from tgir.catalogue.choices import ChosenColumns
    from tgir.doctor import diagnose
    from tgir.index import (
        Duplicate,
        Failure,
        FieldInfo,
        Hit,
        Holding,
        Index,
        Info,
        Location,
        Report,
        Verification,
    )
    from tgir.localise.heatmap import Heatmap
    from tgir.localise.localiser import Localiser
    from tgir.pictures.images import check_picture, read_picture
    from tgir.presets import load_preset
    from tgir.progress import Progress
    from tgir.recipe import Recipe
    from tgir.settings import Settings
    from tgir.sources.collection import Collection
    from tgir.sources.folders import read_collection
    from tgir.sources.iiif.reading import read_iiif
    from tgir.sources.record import Record
    from tgir.store import StoredRecord
    from tgir.store.filters import Between, Contains, Not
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
    "ChosenColumns",
    "Collection",
    "Contains",
    "DeviceError",
    "Duplicate",
    "Error",
    "Failure",
    "FieldInfo",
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
    "ModelError",
    "Not",
    "Progress",
    "Recipe",
    "Record",
    "Report",
    "Settings",
    "StoreError",
    "StoredRecord",
    "TooLargeError",
    "Verification",
    "check_picture",
    "diagnose",
    "load_preset",
    "ops",
    "read_collection",
    "read_iiif",
    "read_picture",
    "render",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
