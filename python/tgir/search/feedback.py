"""Relevance feedback: one ranking from several examples, words, and what is not wanted."""

from collections.abc import Sequence

import numpy as np

from tgir.arrays import Floats, Ints
from tgir.pictures.boxes import Box
from tgir.search.candidates import Candidates, Scanned
from tgir.search.embeddings import margins
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery

# Each wanted query nominates its best. It does not depend on `k`, so that pages agree.
NOMINATED = 1000
UNLIKE_WEIGHT = 0.5
# A picture starts to lose this far under the margin at which it shows the thing, and at this rate.
WITHOUT_FROM, WITHOUT_WEIGHT = 0.1, 0.6

Ranked = tuple[QueryFeatures, Candidates]


def combined(
    gallery: Gallery,
    wanted: Sequence[Ranked],
    unlike: Sequence[Ranked],
    without: Sequence[QueryFeatures],
    depth: int,
) -> Candidates:
    """Rocchio's formula on scores, so that each example keeps its verification and diffusion."""
    marked = np.concatenate([query.own for query, _ in (*wanted, *unlike)])
    lists = (found.best(max(NOMINATED, depth)) for _, found in wanted)
    pool = np.setdiff1d(np.concatenate([positions for positions, _ in lists]), marked)
    demoted = np.intersect1d(pool, wanted[0][1].demoted)
    pictures = [
        found.scores(pool) for query, found in wanted if query.text is None or query.picture
    ]
    words = [found.scores(pool) for query, found in wanted if query.text and not query.picture]
    text = gallery.recipe.text
    # Words' cosines are smaller than pictures'.
    scale = np.float32(text.phrase_weight if text and (pictures or unlike) else 1)
    scores = scale * sum(words, np.zeros(len(pool), np.float32))
    if pictures:
        scores += np.mean(pictures, axis=0)
    if unlike:
        scores -= UNLIKE_WEIGHT * np.mean([found.scores(pool) for _, found in unlike], axis=0)
    allowed, everywhere = np.zeros(len(gallery), bool), np.zeros(len(gallery), np.float32)
    allowed[np.setdiff1d(pool, demoted)] = True
    for query in without:
        penalties, shows = _unwanted(gallery, query, pool, wanted[0][0].contrast)
        scores -= scale * penalties
        allowed[shows] = False
    everywhere[pool] = scores

    def locate(position: int, size: tuple[int, int]) -> Box | None:
        boxes = (found.locate(position, size) for _, found in wanted if found.locate)
        return next(filter(None, boxes), None)

    verdicts = [verdict for _, found in wanted for verdict in found.verdicts]
    return Candidates(
        Scanned(everywhere), allowed, verdicts=verdicts, locate=locate, demoted=demoted
    )


def _unwanted(
    gallery: Gallery, query: QueryFeatures, pool: Ints, subject: Floats | None
) -> tuple[Floats, Ints]:
    """What each loses, and those that go: their records name the thing, or they surely show it."""
    penalties, goes = np.zeros(len(pool), np.float32), np.zeros(len(pool), bool)
    if (keywords := query.keywords) is not None:
        goes |= keywords.is_named[pool] & ~np.isin(pool, keywords.mentions)
    if query.contrast is not None:
        contrast = query.contrast
        if subject is not None:  # Gram-Schmidt, or streets would lose for being like cars
            contrast = (
                contrast - max(float(contrast @ subject), 0) / float(subject @ subject) * subject
            )
        margin = margins(gallery, contrast, query.visible_count(gallery), pool)
        penalties, goes = WITHOUT_WEIGHT * (margin + WITHOUT_FROM).clip(min=0), goes | (margin >= 0)
    return penalties, pool[goes]
