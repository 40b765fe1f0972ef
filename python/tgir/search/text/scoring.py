"""How well each record answers a query's words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search.text.terms import Form, Keywords, Term
from tgir.store import Snapshot
from tgir.store.inverted import CAPTION, ID, Postings

# Beside the caption, which counts 1.
OTHER_FIELD = 0.82
# "Bridge" in Princes Bridge Hotel, or in Bridgeport, says little of what a picture shows.
# With no picture to judge by, though, it is all there is.
MENTION, UNSEEN_MENTION = 0.4, 0.85
# Shorter captions win near ties, as in BM25. For a common word, that would decide nothing.
BREVITY, MOST_BY_BREVITY = 0.02, 5000
# Shares of a query's words, by their rarity.
NEGLIGIBLE, MOST_WORDS, ALL_WORDS = 0.005, 0.707, 0.95
# The closeness of a caption that has no word in another form.
AS_TYPED = 0.97
# Each step between forms and fields then outweighs what cosines differ by.
NAME_BONUS = 3


@dataclass(frozen=True)
class KeywordScores:
    """By position."""

    closeness: Floats
    """From 0 to 1: the share of the words that it holds, less for other forms and fields."""
    is_named: Mask
    """It holds most of the words."""
    bonuses: list[tuple[Ints, Floats | float]]
    """For the positions that hold the query as a name or a reference."""
    mentions: Ints
    """Those that are named, but hold everyday words only inside names and compounds."""


def keyword_scores(
    keywords: Keywords, snapshot: Snapshot, own_key: int | None, sees_pictures: bool
) -> KeywordScores:
    """`own_key` is that of the record whose id is the whole text."""
    index, terms = keywords.index, keywords.terms
    counts = [max((len(each) for _, each in term.found), default=0) for term in terms]
    rarities = [math.log((index.count + 1) / (max(count, 1) - 0.5)) for count in counts]
    closeness, held = np.zeros((2, len(index.visible)), np.float32)
    is_name = False
    for term, rarity in zip(terms, rarities, strict=True):
        if term.found and (share := np.float32(rarity / sum(rarities))) > NEGLIGIBLE:
            keys, worth = _best_forms(keywords, term, MENTION if sees_pictures else UNSEEN_MENTION)
            np.add.at(closeness, keys, share * worth)
            np.add.at(held, keys, share)
            is_name |= not term.is_everyday
    closeness, held = snapshot.by_position(closeness), snapshot.by_position(held)
    named = np.flatnonzero(is_named := held >= MOST_WORDS)

    def holders(postings: Iterable[Postings]) -> Ints:
        positions = snapshot.positions(np.unique(np.concatenate([each.keys for each in postings])))
        return positions[is_named[positions]]

    bonuses: list[tuple[Ints, Floats | float]] = []
    if is_name:
        whole = named[held[named] >= ALL_WORDS]
        bonuses.append((whole, NAME_BONUS * closeness[whole]))
    if len(named):
        codes, phrases = keywords.whole_codes(), keywords.in_a_row()
        titles = snapshot.positions(keywords.whole_captions(phrases))
        bonuses.append((titles[closeness[titles] >= AS_TYPED], NAME_BONUS))
        if rows := [each for each in phrases if is_name or each.is_in_name]:
            bonuses.append((in_a_row := holders(rows), 2 * NAME_BONUS * closeness[in_a_row]))
        for postings in filter(None, (codes, [each for each in codes if each.field == ID])):
            bonuses.append((holders(postings), NAME_BONUS))
    if own_key is not None:
        is_named[own := snapshot.positions(np.array([own_key]))] = True
        bonuses.append((own, NAME_BONUS))
    mentions = named[closeness[named] <= (1 + MENTION) / 2 * held[named]]
    return KeywordScores(closeness, is_named, bonuses, mentions)


def _best_forms(keywords: Keywords, term: Term, mention: float) -> tuple[Ints, Floats]:
    """The keys of its records, with what its best form in each is worth."""
    is_everyday, found = term.is_everyday, []
    for form, each in term.found:
        is_mention = is_everyday and (each.is_in_name or form is Form.PART)
        worth = form.value * (1 if each.field == CAPTION else OTHER_FIELD)
        found.append((worth * (mention if is_mention else 1), each))
    keys, worths, seen = list[Ints](), [], np.zeros(len(keywords.index.visible), bool)
    for worth, each in sorted(found, key=lambda pair: -pair[0]):
        keys.append(new := each.keys[~seen[each.keys]] if keys else each.keys)
        seen[new] = True
        is_by_brevity = each.field == CAPTION and len(each) <= MOST_BY_BREVITY
        brevity = keywords.index.brevity[new] if is_by_brevity else np.ones(len(new), np.float32)
        worths.append(np.float32(worth) * (1 - BREVITY + BREVITY * brevity))
    return np.concatenate(keys), np.concatenate(worths)
