"""The index: add, remove, search."""

from tgir.index.index import Index
from tgir.index.results import Failure, Hit, Info, Report

__all__ = ["Failure", "Hit", "Index", "Info", "Report"]
