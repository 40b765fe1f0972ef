"""The facade: `Index`, and what it answers."""

from tgir.index.fields import FieldInfo
from tgir.index.index import Index
from tgir.index.results import Duplicate, Failure, Holding, Info, Report, Verification
from tgir.search.interpreting import Chip, Request
from tgir.search.results import Hit, Location

__all__ = [
    "Chip",
    "Duplicate",
    "Failure",
    "FieldInfo",
    "Hit",
    "Holding",
    "Index",
    "Info",
    "Location",
    "Report",
    "Request",
    "Verification",
]
