"""Measuring ranking and localisation against ground truth."""

from tgir.evaluate.combinations import Variant, variants
from tgir.evaluate.datasets import Layout, Query, RetrievalSet, detect_layout, read_retrieval_set
from tgir.evaluate.pointing import pointing_game, read_phrases
from tgir.evaluate.report import require_vacant, write_grids, write_report
from tgir.evaluate.retrieval import Outcome, average_precision, score_retrieval
from tgir.evaluate.sweep import sweep_retrieval

__all__ = [
    "Layout",
    "Outcome",
    "Query",
    "RetrievalSet",
    "Variant",
    "average_precision",
    "detect_layout",
    "pointing_game",
    "read_phrases",
    "read_retrieval_set",
    "require_vacant",
    "score_retrieval",
    "sweep_retrieval",
    "variants",
    "write_grids",
    "write_report",
]
