"""Keyword search: matching a query's words with the records', scoring and explaining."""

from tgir.search.text.explaining import Explanation, explain
from tgir.search.text.scoring import KeywordScores, keyword_scores
from tgir.search.text.terms import Keywords

__all__ = ["Explanation", "KeywordScores", "Keywords", "explain", "keyword_scores"]
