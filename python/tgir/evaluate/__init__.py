"""Measures ranking and localisation against ground truth, as `tgir eval` does."""

from tgir.evaluate.combinations import Variant, variants
from tgir.evaluate.datasets import (
    BenchmarkQuery,
    Layout,
    RetrievalSet,
    detect_layout,
    read_retrieval_set,
)
from tgir.evaluate.feedback import score_feedback
from tgir.evaluate.pointing import pointing_game, read_phrases
from tgir.evaluate.report import require_vacant, write_grids, write_report
from tgir.evaluate.retrieval import RetrievalResult, average_precision, score_retrieval
from tgir.evaluate.sweep import sweep_retrieval
from tgir.evaluate.trial_sets import Trial, read_trial_set
from tgir.evaluate.trials import run_trial
from tgir.evaluate.verdicts import VerdictScore

__all__ = [
    "BenchmarkQuery",
    "Layout",
    "RetrievalResult",
    "RetrievalSet",
    "Trial",
    "Variant",
    "VerdictScore",
    "average_precision",
    "detect_layout",
    "pointing_game",
    "read_phrases",
    "read_retrieval_set",
    "read_trial_set",
    "require_vacant",
    "run_trial",
    "score_feedback",
    "score_retrieval",
    "sweep_retrieval",
    "variants",
    "write_grids",
    "write_report",
]
