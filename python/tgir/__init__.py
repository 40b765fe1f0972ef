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
    "Collection": "io.collection",
    "Duplicate": "index",
    "Failure": "index",
    "Heatmap": "localise.heatmap",
    "Hit": "index",
    "Holding": "index",
    "Index": "index",
    "Info": "index",
    "Localiser": "localise.localiser",
    "Location": "index",
    "Progress": "progress",
    "Recipe": "recipe",
    "Record": "io.record",
    "Report": "index",
    "Settings": "settings",
    "StoredRecord": "store",
    "Verification": "index",
    "check_picture": "io.images",
    "diagnose": "doctor",
    "load_preset": "presets",
    "read_collection": "io.collection",
    "read_picture": "io.images",
}

if TYPE_CHECKING:
    from tgir import ops, render
    from tgir.doctor import diagnose
    from tgir.index import (
        Duplicate,
        Failure,
        Hit,
        Holding,
        Index,
        Info,
        Location,
        Report,
        Verification,
    )
    from tgir.io.collection import Collection, read_collection
    from tgir.io.images import check_picture, read_picture
    from tgir.io.record import Record
    from tgir.localise.heatmap import Heatmap
    from tgir.localise.localiser import Localiser
    from tgir.presets import load_preset
    from tgir.progress import Progress
    from tgir.recipe import Recipe
    from tgir.settings import Settings
    from tgir.store import StoredRecord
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
    "Collection",
    "DeviceError",
    "Duplicate",
    "Error",
    "Failure",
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
    "read_picture",
    "render",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
