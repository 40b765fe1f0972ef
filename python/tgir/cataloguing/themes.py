"""An overview of a collection that its reader does not know yet: its themes, and a varied choice.

A sample of the pictures is clustered by what they show. Each cluster is named by the phrase or
subject term that its records have far more often than the others do, as in class-based TF-IDF.
Only the records that the reader may see take part, so no name can come from a closed one.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tgir.arrays import Floats, Ints, unit_length
from tgir.cataloguing import parameters
from tgir.cataloguing.cells import Cells
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.gallery import Gallery
from tgir.search.k_means import nearest_centroids, spherical_k_means, spread
from tgir.search.text.lexicon import is_function_word
from tgir.store import StoredRecord
from tgir.text.date_words import is_date_word
from tgir.text.words import has_digit, main_spelling, stem, words_of

_CLAUSE_ENDS = re.compile(r"[.,;:!?()\[\]\"“”„«»|/\n]|\s[-\u2013\u2014]+\s|--")

Phrase = tuple[str, ...]
"""Words in their main spellings."""


@dataclass(frozen=True)
class Theme:
    """A group of pictures that show similar things.

    Attributes:
        name: The words that set their records apart, as one of those spells them. A search for
            them finds the theme. It is empty if the records have no such words.
        ids: A few of its most typical records.
    """

    name: str
    ids: list[str]


@dataclass(frozen=True)
class Overview:
    """What a collection holds, at a glance.

    Attributes:
        ids: Records that differ from each other as much as the collection's pictures do.
        themes: Its themes: first those that have a name, and the largest first.
    """

    ids: list[str]
    themes: list[Theme]


def sampled(gallery: Gallery, keys: Ints) -> Ints:
    """Return the positions of an even sample of these records, without any blank page."""
    positions = np.setdiff1d(gallery.snapshot.find(keys)[0], gallery.blanks)
    return spread(positions, parameters.OVERVIEW_SAMPLE)


def overview_of(
    gallery: Gallery, records: Mapping[int, StoredRecord], cells: Cells, count: int
) -> Overview:
    """Find the themes of some records, given by their positions, and choose `count` of them."""
    if not records:
        return Overview([], [])
    positions, listed = np.array(list(records)), list(records.values())
    if gallery.recipe.text:  # An image-text embedding follows the subject, and not the very place.
        vectors = gallery.vectors(EMBEDDINGS.name).rows(positions)
    else:
        vectors = gallery.descriptors(positions)
        vectors = vectors if vectors.ndim == 2 else vectors[:, 0]  # That patch is the whole.
    vectors = unit_length(vectors - vectors.mean(0))
    chosen = _varied(vectors, count) if count else []
    return Overview([listed[at].id for at in chosen], _themes(vectors, listed, cells))


def _clusters(vectors: Floats, count: int) -> list[Ints]:
    """Return each cluster's rows, the most typical first. The largest cluster comes first."""
    centroids = spherical_k_means(vectors, count, parameters.CLUSTERING_ROUNDS)
    nearest = nearest_centroids(vectors, centroids)
    order = np.argsort(-np.einsum("nd,nd->n", vectors, centroids[nearest]), kind="stable")
    return sorted((order[nearest[order] == at] for at in np.unique(nearest)), key=len, reverse=True)


def _varied(vectors: Floats, count: int) -> list[int]:
    """Choose each of `count` clusters' most typical row, each as unlike the earlier as may be."""
    typical = np.array([rows[0] for rows in _clusters(vectors, count)])
    cosines, order = vectors[typical] @ vectors[typical].T, [0]
    np.fill_diagonal(cosines, np.inf)
    while len(order) < len(typical):
        order.append(int(cosines[order].max(0).argmin()))
    return [int(row) for row in typical[order]]


def _themes(vectors: Floats, records: Sequence[StoredRecord], cells: Cells) -> list[Theme]:
    if (count := min(parameters.THEME_CLUSTERS, len(records) // parameters.USUAL_THEME_SIZE)) < 2:
        return []
    phrases = [_phrases(record, cells) for record in records]
    everywhere = Counter(phrase for own in phrases for phrase in own)
    themes, taken = [], set[str]()
    for rows in _clusters(vectors, count):
        here = Counter(phrase for row in rows for phrase in phrases[row])
        names = _distinctive(here, len(rows), everywhere, len(records))
        name = next((each for each in names if taken.isdisjoint(_stems(each))), ())
        taken |= _stems(name)
        holders = [row for row in rows if not name or name in phrases[row]]
        if len(holders) >= parameters.THEME_PICTURES:
            spelling = Counter(phrases[row].get(name, "") for row in holders).most_common(1)[0][0]
            ids = [records[row].id for row in holders[: parameters.THEME_PICTURES]]
            themes.append(Theme(spelling[:1].upper() + spelling[1:], ids))
    return sorted(themes, key=lambda theme: not theme.name)[: parameters.MOST_THEMES]


def _distinctive(
    here: Counter[Phrase], size: int, everywhere: Counter[Phrase], total: int
) -> list[Phrase]:
    """List the phrases that could name a cluster of this size, the most telling first."""
    scores = {}
    for phrase, count in here.items():
        share = count / size
        lift = share / ((everywhere[phrase] - count + 1) / (total - size + 1))
        is_common = count >= parameters.THEME_PICTURES and share >= parameters.LEAST_THEME_SHARE
        if is_common and lift >= parameters.LEAST_THEME_LIFT:
            # Of two phrases that nearly the same records have, the longer says more.
            scores[phrase] = share * math.log(lift) * len(phrase) ** parameters.PHRASE_LENGTH_POWER
    return sorted(scores, key=lambda phrase: (-scores[phrase], phrase))


def _phrases(record: StoredRecord, cells: Cells) -> dict[Phrase, str]:
    """Return a record's subject terms and its caption's short phrases, each with its spelling."""
    # A credit line in a caption tells who took a picture, and not what it shows.
    credited = set(map(main_spelling, words_of(cells.text(record, "creator"))))
    clauses = _CLAUSE_ENDS.split(record.caption[: parameters.LONGEST_READ_CAPTION])
    terms = (part for term in cells.terms(record) for part in _CLAUSE_ENDS.split(term))
    found = {}
    for words in (
        *(run for each in clauses for run in _runs(each.split())),
        *map(str.split, terms),
    ):
        if words and _may_end_a_name(words[0]) and _may_end_a_name(words[-1]):
            phrase = tuple(map(main_spelling, words_of(text := " ".join(words))))
            if not (has_digit(text) or credited.issuperset(phrase)):
                found[phrase] = text
    return found


def _runs(clause: list[str]) -> Iterator[list[str]]:
    """Yield a clause's words and pairs of words, and itself if it is short enough for a name."""
    yield from (clause[at : at + length] for length in (1, 2) for at in range(len(clause)))
    if len(clause) <= parameters.LONGEST_THEME_NAME:
        yield clause


@lru_cache(1 << 14)
def _may_end_a_name(typed: str) -> bool:
    """Tell whether a word says something by itself, as "the", "&" and "May" do not."""
    word = "".join(map(main_spelling, words_of(typed)))
    return len(word) > 2 and not is_function_word(word) and not is_date_word(word)


def _stems(phrase: Phrase) -> set[str]:
    return {stem(word) for word in phrase if not is_function_word(word)}
