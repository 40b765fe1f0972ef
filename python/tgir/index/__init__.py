"""The index: add, remove, search."""

from tgir.index.index import Index
from tgir.index.results import Duplicate, Failure, Hit, Info, Location, Report, Verification

__all__ = ["Duplicate", "Failure", "Hit", "Index", "Info", "Location", "Report", "Verification"]
