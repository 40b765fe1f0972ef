"""Telling the words that a picture can show from the names, dates and events, which it cannot.

Capitals do not tell them apart, as readers type in lower case and German gives every noun one. But
an image-text model embeds "Kassel" among places and "Pferde" among animals, in any language that it
knows. So a linear probe on the text's embedding decides. `tgir_export.showable` fits it.
"""

import itertools
import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tgir.arrays import Floats
from tgir.localise.text import TextEncoder
from tgir.search import parameters
from tgir.search.text import Keywords, Term, lexicon

CALIBRATION = Path(__file__).with_suffix(".json")

Probe = Callable[[Sequence[Sequence[Term]]], list[float]]
"""A function that gives the probe's output for each of some runs of terms."""


def unshowable(keywords: Keywords, encoder: TextEncoder) -> list[Term]:
    """Return the terms of a query that are references, names, dates or events, in its order."""
    found = set(keywords.references)
    words = [term for term in keywords.terms if term not in found]
    if calibration := _calibrations().get(encoder.revision):

        def probe(runs: Sequence[Sequence[Term]]) -> list[float]:
            # The whole text has been embedded already, and so is remembered as it was typed.
            texts = [keywords.text if run == keywords.terms else keywords.part(run) for run in runs]
            slopes, offset = calibration["slopes"], calibration["offset"]
            return list(encoder.encode(texts) @ slopes + offset) if texts else []

        found |= _probed(keywords, words, probe, calibration["common"])
    elif words:
        found |= _guessed(keywords, words)
    # An English word that is typed with a capital continues a name, as in "Mayo Hotel".
    for before, term in itertools.pairwise(keywords.terms):
        if before in found and before.is_word and _has_english_capital(term):
            found.add(term)
    return [term for term in keywords.terms if term in found]


def mean_of_things(encoder: TextEncoder) -> Floats:
    """Return the mean embedding of hundreds of things, or for an unknown model that of a few."""
    calibration = _calibrations().get(encoder.revision)
    return calibration["things"] if calibration else encoder.common


def remainder(keywords: Keywords, names: Sequence[Term]) -> str:
    """Return the text without some terms and the prepositions that led to them. It may be empty."""
    kept: list[Term] = []
    for is_name, run in itertools.groupby(keywords.terms, names.__contains__):
        kept += [] if is_name else run
        while is_name and kept and not kept[-1].is_content:
            kept.pop()
    return keywords.part(kept) if any(term.is_content for term in kept) else ""


def _probed(keywords: Keywords, words: list[Term], probe: Probe, common: list[str]) -> set[Term]:
    """Find the names among some words, by probing all together, each word, and each phrase.

    Many words can drown one name, so only very common ones are passed over. The few of those that
    a picture cannot show, such as "war", are given as `common`.
    """
    if not (content := {term for term in words if term.is_content}):
        return set()
    (whole,) = probe([words])
    is_suspect = whole > parameters.SUSPICION_THRESHOLD

    def is_doubtful(term: Term) -> bool:
        is_plain = lexicon.is_very_common(term.words[0]) and not _has_english_capital(term)
        return term.is_word and term in content and (is_suspect or not is_plain)

    doubtful = sorted(filter(is_doubtful, words), key=lambda term: term.is_everyday)
    probed, others = (
        doubtful[: parameters.MOST_PROBED_WORDS],
        doubtful[parameters.MOST_PROBED_WORDS :],
    )
    outputs = dict(zip(probed, probe([[term] for term in probed]), strict=True))
    least = parameters.NAME_THRESHOLD if is_suspect else parameters.LONE_NAME_THRESHOLD
    names = {term for term in probed if outputs[term] > least}
    names |= {
        t for t in probed if _is_in_no_word_list(t) and outputs[t] > parameters.THING_THRESHOLD
    }
    names |= {term for term in content if term.words[0] in common}

    phrases = _runs(keywords, content)
    phrases = [run for run in phrases if names & set(run) or (is_suspect and set(run) <= {*probed})]
    for run, output in zip(phrases, probe(phrases), strict=True):
        is_short = len(run) <= parameters.LONGEST_NAMED_THING
        if is_short and output < parameters.THING_THRESHOLD:  # A Christmas tree
            names -= set(run)
        elif names.intersection(run):  # Mary Smith, but not the horses of "Tulsa horses"
            names |= {term for term in run if outputs.get(term, -1) > parameters.DOUBT_THRESHOLD}
        elif output > parameters.NAME_THRESHOLD:  # Pearl Harbor
            names |= set(run)
    titles = _runs(keywords, set(filter(_has_english_capital, probed)))
    for run, output in zip(titles, probe(titles), strict=True):
        if output > parameters.CAPITALS_THRESHOLD:  # Main Street, but not Old Cars
            names |= set(run)
    names |= set(filter(_is_in_no_word_list, others))
    return names or (content if whole > parameters.NAME_THRESHOLD else set())  # Trail of Tears


def _guessed(keywords: Keywords, words: list[Term]) -> set[Term]:
    """Find names without a probe: unknown words, and English ones with a telling capital."""
    capitalised = set(filter(_has_english_capital, words))
    in_titles = {term for run in _runs(keywords, capitalised) for term in run}
    return {*filter(_is_in_no_word_list, words), *in_titles, *capitalised - {keywords.terms[0]}}


def _runs(keywords: Keywords, terms: set[Term]) -> list[list[Term]]:
    """Return the runs of two or more of these terms that follow each other in the query."""
    groups = itertools.groupby(keywords.terms, terms.__contains__)
    return [run for is_among, group in groups if is_among and (run := list(group))[1:]]


def _is_in_no_word_list(term: Term) -> bool:
    word = term.words[0]
    is_listed = lexicon.is_english(word) or lexicon.is_foreign(word) or term.is_everyday
    return term.is_word and term.is_content and word.isascii() and not is_listed


def _has_english_capital(term: Term) -> bool:
    is_capitalised = term.is_word and term.is_content and term.typed.istitle()
    return is_capitalised and lexicon.is_english(term.words[0])


@cache
def _calibrations() -> dict[str, dict[str, Any]]:
    """Return what `tgir_export.showable` has fitted, by the revision of each image-text model."""
    return {
        revision: fit | {name: np.array(fit[name], np.float32) for name in ("slopes", "things")}
        for revision, fit in json.loads(CALIBRATION.read_text("utf-8")).items()
    }
