"""Keyword scoring: how well each record answers a query's words.

The terms' posting lists go in. As in BM25, terms are weighted by IDF and shorter captions are
favoured, but a term counts only once in a record. Out comes a score from 0 to 1 for each picture,
with bonuses for names and references, which a picture cannot show.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search import parameters
from tgir.search.text.keywords import Keywords
from tgir.search.text.terms import Form, Term
from tgir.store import Snapshot
from tgir.store.inverted import CAPTION, ID, Postings


@dataclass(frozen=True)
class KeywordScores:
    """How well the records answer a query's words, by position in the gallery."""

    scores: Floats
    """From 0 to 1: the share of the IDF that a record holds, less for other forms and fields."""
    is_named: Mask
    """Which records hold most of the words, with every date and reference among them."""
    bonuses: list[tuple[Ints, Floats | float]]
    """Positions that hold the query as a name, title or reference, with what each gains."""
    mentions: Ints
    """The positions that are named, but hold everyday words only inside names and compounds."""


def idf(holders: int, records: int) -> float:
    """Return BM25's inverse document frequency of a term that `holders` of the `records` hold."""
    return math.log((records + 1) / (max(holders, 1) - 0.5))


def keyword_scores(
    keywords: Keywords, snapshot: Snapshot, *, own_key: int | None, sees_pictures: bool
) -> KeywordScores:
    """Score every record against a query's words.

    Args:
        keywords: The words, already looked up.
        snapshot: The commit whose positions the result is in.
        own_key: The key of the record whose id is the whole text, if there is one.
        sees_pictures: Whether the pictures are consulted too, so that a mention matters less.
    """
    index, terms = keywords.index, keywords.terms
    counts = [max((len(each) for _, each in term.found), default=0) for term in terms]
    idfs = [idf(count, index.count) for count in counts]
    scores, held = np.zeros((2, len(index.visible)), np.float32)
    is_name = False
    mention_worth = (
        parameters.MENTION_WORTH if sees_pictures else parameters.MENTION_WORTH_WITHOUT_PICTURES
    )
    shares = np.array(idfs, np.float32) / np.float32(sum(idfs))
    # In a long text every word has a small share, and to ignore them all would leave nothing.
    negligible = min(parameters.NEGLIGIBLE_SHARE, parameters.MOST_IGNORED / max(len(terms), 1))
    for term, share in zip(terms, shares, strict=True):
        if term.found and share > negligible:
            keys, worth = _best_forms(keywords, term, mention_worth)
            np.add.at(scores, keys, share * worth)
            np.add.at(held, keys, share)
            is_name |= not term.is_everyday
    scores, held = snapshot.by_position(scores), snapshot.by_position(held)
    is_named = held >= parameters.NAMED_SHARE
    if references := keywords.references:
        is_named &= snapshot.by_position(keywords.holders(references))
    named = np.flatnonzero(is_named)

    def holders(postings: Iterable[Postings]) -> Ints:
        keys = np.unique(np.concatenate([each.keys for each in postings]))
        positions = snapshot.every_position(keys)
        return positions[is_named[positions]]

    bonuses: list[tuple[Ints, Floats | float]] = []
    if is_name:
        whole = named[held[named] >= parameters.WHOLE_NAME_SHARE]
        bonuses.append((whole, parameters.NAME_BONUS * scores[whole]))
    if len(named):
        codes, phrases = keywords.whole_codes(), keywords.in_a_row()
        titles = snapshot.every_position(keywords.whole_captions(phrases))
        bonuses.append((titles[scores[titles] >= parameters.AS_TYPED_SCORE], parameters.NAME_BONUS))
        if rows := [each for each in phrases if is_name or each.is_in_name]:
            in_a_row = holders(rows)
            bonuses.append((in_a_row, 2 * parameters.NAME_BONUS * scores[in_a_row]))
        # A whole reference gains once, and again if it is the record's id.
        for postings in filter(None, (codes, [each for each in codes if each.field == ID])):
            bonuses.append((holders(postings), parameters.NAME_BONUS))
    if own_key is not None:
        own = snapshot.every_position(np.array([own_key]))
        is_named[own] = True
        bonuses.append((own, parameters.NAME_BONUS))
    mentions = named[scores[named] <= (1 + parameters.MENTION_WORTH) / 2 * held[named]]
    return KeywordScores(scores, is_named, bonuses, mentions)


def _best_forms(keywords: Keywords, term: Term, mention_worth: float) -> tuple[Ints, Floats]:
    """Return the keys of the records that hold a term, and the worth of its best form in each."""
    is_everyday, found = term.is_everyday, []
    for form, each in term.found:
        is_mention = is_everyday and (each.is_in_name or form is Form.PART)
        worth = form.value * (1 if each.field == CAPTION else parameters.OTHER_FIELD_WORTH)
        found.append((worth * (mention_worth if is_mention else 1), each))
    keys, worths, seen = list[Ints](), [], np.zeros(len(keywords.index.visible), bool)
    for worth, each in sorted(found, key=lambda pair: -pair[0]):
        keys.append(new := each.keys[~seen[each.keys]] if keys else each.keys)
        seen[new] = True
        norms, weight = np.ones(len(new), np.float32), parameters.LENGTH_WEIGHT
        if each.field == CAPTION and len(each) <= parameters.MOST_LENGTH_NORMALISED:
            norms = keywords.index.length_normalisation[new]
        worths.append(np.float32(worth) * (1 - weight + weight * norms))
    return np.concatenate(keys), np.concatenate(worths)
