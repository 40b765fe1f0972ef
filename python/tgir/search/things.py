"""The things that a text names, each of which may lie in another part of a picture.

A short text, such as "a water tower", names one thing. "A horse and a church" names two. A longer
text describes a scene, which the whole picture's embedding matches better than any region does.
"""

import re
from dataclasses import dataclass

import numpy as np

from tgir.arrays import Floats
from tgir.localise.text import TextEncoder
from tgir.recipe import Recipe
from tgir.search import parameters
from tgir.text.words import words_of

# "Black and white" and its like are one quality, and not two things.
_BETWEEN_THINGS = re.compile(
    r"[,;&+]|\b(?:and|with|und|mit|et|avec)\b(?! (?:white|wei(?:ß|ss)\w*|blancs?)\b)", re.IGNORECASE
)


@dataclass(frozen=True)
class EmbeddedWords:
    """A text in the space of the pictures' image-text embeddings.

    Attributes:
        whole: The embedding of the whole text.
        things: That of each thing that it names, shaped (things, width).
        region_share: How far the pictures' regions count for it, from 0 to 1.
    """

    whole: Floats
    things: Floats
    region_share: float


def things_in(text: str) -> list[str]:
    """Split a list of a few things into its items. Any other text is one thing.

    Example:
        >>> things_in("a horse and a church"), things_in("a black and white dog")
        (['a horse', 'a church'], ['a black and white dog'])
    """
    items = [item.strip() for item in _BETWEEN_THINGS.split(text) if words_of(item)]
    are_short = all(len(words_of(item)) <= parameters.THING_WORDS for item in items)
    return items if are_short and 1 < len(items) <= parameters.MOST_THINGS else [text]


def embed_words(recipe: Recipe, encoder: TextEncoder, text: str) -> EmbeddedWords:
    """Embed a text, and the things that it names if the recipe has regions to find them in."""
    things = things_in(text) if recipe.regions else [text]
    embeddings = encoder.encode([text, *things])
    length = max(len(words_of(thing)) for thing in things)
    share = np.interp(length, (parameters.THING_WORDS, parameters.SCENE_WORDS), (1, 0))
    return EmbeddedWords(embeddings[0], embeddings[1:], float(share) if recipe.regions else 0)
