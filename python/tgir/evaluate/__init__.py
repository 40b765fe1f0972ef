"""Measuring ranking and localisation against ground truth, through the public API."""

from tgir.evaluate.datasets import Layout, Query, RetrievalSet, detect_layout, read_retrieval_set
from tgir.evaluate.pointing import pointing_game, read_phrases
from tgir.evaluate.retrieval import average_precision, score_retrieval

__all__ = [
    "Layout",
    "Query",
    "RetrievalSet",
    "average_precision",
    "detect_layout",
    "pointing_game",
    "read_phrases",
    "read_retrieval_set",
    "score_retrieval",
]
