"""Keyword search: matching a query's words with the records', scoring and explaining."""

from tgir.search.text.explaining import Explanation, explain, quotes
from tgir.search.text.keywords import Keywords
from tgir.search.text.scoring import KeywordScores, keyword_scores
from tgir.search.text.terms import Term

__all__ = [
    "Explanation",
    "KeywordScores",
    "Keywords",
    "Term",
    "explain",
    "keyword_scores",
    "quotes",
]
