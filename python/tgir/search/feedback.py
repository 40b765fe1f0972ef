"""Relevance feedback: one ranking from several examples, words, and what is not wanted.

Each example has been searched for on its own. Their scores are combined by Rocchio's formula,
rather than their descriptors, so that each keeps its verification and diffusion.
"""

from collections.abc import Sequence

import numpy as np

from tgir.search import parameters
from tgir.search.candidates import Candidates, Scanned
from tgir.search.encoding import QueryFeatures
from tgir.search.exclusion import exclusion_penalties
from tgir.search.gallery import Gallery

Ranked = tuple[QueryFeatures, Candidates]
"""One example, or the words, with its own candidates."""


def combine(
    gallery: Gallery,
    *,
    wanted: Sequence[Ranked],
    unlike: Sequence[Ranked],
    without: Sequence[QueryFeatures],
    depth: int,
) -> Candidates:
    """Rank the pictures that any wanted example nominates, by all the examples together.

    The result keeps the wanted examples' verdicts, boxes, short lists and named pictures.

    Args:
        gallery: The pictures that are searched.
        wanted: The query's own picture or words, if it has any, and then its `like` examples.
        unlike: The examples whose look-alikes are to lose.
        without: The words for each thing that is to be kept out.
        depth: The least number of pictures that each wanted example nominates.
    """
    first_query, first = wanted[0]  # Only the first can be words, so only it names pictures.
    nominated = [found.best(max(parameters.FEEDBACK_POOL, depth))[0] for _, found in wanted]
    if first.named is not None and first_query.asked.sort is not None:
        nominated.append(np.flatnonzero(first.named))  # A sort reaches all, whatever their score.
    examples = np.concatenate([query.own for query, _ in (*wanted, *unlike)])
    pool = np.setdiff1d(np.concatenate(nominated), examples)

    pictures = [found.scores(pool) for query, found in wanted if not query.is_words_alone]
    text = gallery.recipe.text
    # The cosines of words are smaller than those of pictures, so they are scaled up beside them.
    words_weight = np.float32(text.phrase_weight if text and (pictures or unlike) else 1)
    scores = np.zeros(len(gallery), np.float32)
    if first_query.is_words_alone:
        scores[pool] = words_weight * first.scores(pool)
    if pictures:
        scores[pool] += np.mean(pictures, axis=0)
    if unlike:
        unlike_scores = np.mean([found.scores(pool) for _, found in unlike], axis=0)
        scores[pool] -= parameters.UNLIKE_WEIGHT * unlike_scores

    allowed, demoted = np.zeros(len(gallery), bool), np.intersect1d(pool, first.demoted)
    allowed[np.setdiff1d(pool, demoted)] = True
    for query in without:
        penalties, is_excluded = exclusion_penalties(
            gallery, query, pool, subject=first_query.contrast
        )
        scores[pool] -= words_weight * penalties
        allowed[pool[is_excluded]] = False
    return Candidates(
        Scanned(scores),
        allowed,
        demoted=demoted,
        named=None if first.named is None else first.named & allowed,
        verdicts=[verdict for _, found in wanted for verdict in found.verdicts],
        locators=[locate for _, found in wanted for locate in found.locators],
        short_lists=[
            listed.scaled(1 / len(pictures)) for _, found in wanted for listed in found.short_lists
        ],
    )
