"""Geometric verification: whether two pictures show the same thing, and where.

`pairs.py` gathers the evidence, for search, duplicates and alignment alike. `verifier.py` is the
stage of a search that chooses which pairs to verify, and turns evidence into scores and verdicts.
"""
