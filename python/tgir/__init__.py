"""Text-guided image retrieval for photographic archives."""

import logging

from tgir import ops
from tgir.errors import Error, ImageError, InputError, ModelError, StoreError
from tgir.index import Failure, Hit, Index, Info, Report
from tgir.io.collection import Collection, read_collection
from tgir.io.record import Record
from tgir.localise import Heatmap, Localiser
from tgir.progress import Progress
from tgir.recipe import Recipe, load_preset
from tgir.store import StoredRecord

__all__ = [
    "Collection",
    "Error",
    "Failure",
    "Heatmap",
    "Hit",
    "ImageError",
    "Index",
    "Info",
    "InputError",
    "Localiser",
    "ModelError",
    "Progress",
    "Recipe",
    "Record",
    "Report",
    "StoreError",
    "StoredRecord",
    "load_preset",
    "ops",
    "read_collection",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
