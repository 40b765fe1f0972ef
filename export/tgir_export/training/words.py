"""Builds a localiser's vocabulary from captions.

Captions go in. The nouns that NLTK's tagger finds with enough pictures come out, and so does the
nearest of those nouns to every other word, by the cosine of word2vec or GloVe vectors.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import nltk
import numpy as np
from gensim import utils
from gensim.models import KeyedVectors, Word2Vec

from tgir.arrays import unit_length
from tgir.errors import InputError, ModelError, explain
from tgir.localise.nouns import Vocabulary, nouns_in, words_by_line
from tgir.progress import Progress, ProgressCallback
from tgir_export.training.settings import Training

NLTK_PACKAGES = {
    "averaged_perceptron_tagger_eng": "taggers/averaged_perceptron_tagger_eng/",
    "stopwords": "corpora/stopwords",
}
# Published files put frequent words first, and go on into millions of names and misspellings.
MOST_WORDS = 400_000
WORDS_PER_BLOCK = 8192
WORDS_TO_LEARN_FROM = 5_000_000
FEWEST_USES = 5  # The vector of a rarer word is mostly its random start.

English = tuple[Any, frozenset[str]]
"""NLTK's tagger and stop words."""


@dataclass(frozen=True)
class Words:
    """What was read from the captions.

    Attributes:
        vocabulary: The nouns to learn, and the other words that stand for them.
        tagger: NLTK's tagger, which is saved with the localiser.
        nouns_of: For each caption, the numbers of its nouns in the vocabulary, with any repeats.
    """

    vocabulary: Vocabulary
    tagger: Any
    nouns_of: list[list[int]]


def read_words(
    captions: Sequence[str],
    english: English,
    settings: Training,
    vectors: Path | None,
    progress: ProgressCallback,
) -> Words:
    """Choose the nouns to learn from the captions, and find the nearest one to each other word.

    Args:
        captions: One caption for each picture.
        english: NLTK's tagger and stop words.
        settings: The fewest pictures that a noun needs, and the seed.
        vectors: A GloVe or word2vec file. Without one, vectors are learnt on the captions.
        progress: A function that is told of each caption.

    Raises:
        InputError: Fewer than two nouns are frequent enough, or the vectors cannot be used.
    """
    given_vectors = vectors and _read_vectors(vectors)
    (tagger, stop_words), min_images = english, settings.min_images
    tagged = cache(lambda caption: list(nouns_in(caption, tagger, stop_words)))
    found = []
    for caption in captions:
        found.append(tagged(caption))
        progress(Progress("Finding nouns", len(found), len(captions)))

    pictures = Counter(noun for nouns in found for noun in set(nouns))
    kept = sorted(noun for noun, count in pictures.items() if count >= min_images)
    if len(kept) < 2:
        commonest = ", ".join(f"{noun} ({count})" for noun, count in pictures.most_common(5))
        raise InputError(
            f"Fewer than two nouns occur with {min_images} pictures. Lower --min-images, or give "
            f"more English captions. The commonest are: {commonest or 'none'}."
        )
    word_vectors = given_vectors or _learn_vectors(captions, min_images, settings.seed)
    nearest = _nearest_nouns(word_vectors, kept)
    if vectors and not nearest:
        raise InputError(f"{vectors} has none of the captions' nouns. Use English word vectors.")
    number = {noun: at for at, noun in enumerate(kept)}
    return Words(
        Vocabulary(nouns=kept, nearest=nearest, stop_words=sorted(stop_words)),
        tagger,
        [[number[noun] for noun in nouns if noun in number] for nouns in found],
    )


def load_english(may_download: bool) -> English:
    """Load NLTK's English tagger and stop words, and download them first if that is allowed.

    Raises:
        ModelError: They are not installed, and cannot or may not be downloaded.
    """
    for package, resource in NLTK_PACKAGES.items():
        try:
            nltk.data.find(resource)
        except LookupError:
            try:
                if not may_download:
                    raise ValueError("with a folder of models, nothing is downloaded")
                nltk.download(package, quiet=True, raise_on_error=True)
            except (OSError, ValueError) as error:
                raise ModelError(
                    f"Cannot download NLTK's {package}: {explain(error)}. On a connected machine, "
                    f"run `python -m nltk.downloader -d nltk_data {' '.join(NLTK_PACKAGES)}`, "
                    "copy that folder here, and name it in NLTK_DATA."
                ) from error
    return nltk.tag.PerceptronTagger(), frozenset(nltk.corpus.stopwords.words("english"))


def _read_vectors(path: Path) -> KeyedVectors:
    try:
        with utils.open(str(path.absolute()), "rb") as file:
            # A word2vec file starts with its count of words and their width. GloVe's do not.
            has_header = re.fullmatch(rb"\d+ \d+", file.readline(100).strip())
        return KeyedVectors.load_word2vec_format(
            str(path.absolute()),
            binary=".bin" in (suffix.lower() for suffix in path.suffixes),
            no_header=not has_header,
            limit=MOST_WORDS,
            unicode_errors="replace",
        )
    except Exception as error:  # gensim lets every parsing fault through as it is.
        raise InputError(
            f"Cannot read the word vectors {path}: {explain(error)}. Name a GloVe or word2vec "
            "text file, or a binary word2vec file that has .bin in its name."
        ) from error


def _learn_vectors(captions: Sequence[str], min_images: int, seed: int) -> KeyedVectors:
    """Train word2vec on the captions, and return its vectors, normalised and then centred."""
    corpus = [words for caption in captions for words in words_by_line(caption)]
    epochs = min(20, max(3, WORDS_TO_LEARN_FROM // sum(map(len, corpus))))
    # A narrow window finds words that can stand in for each other, not those that go together.
    # Only with one worker does the seed decide the result.
    least = min(FEWEST_USES, min_images)
    vectors = Word2Vec(corpus, window=2, min_count=least, epochs=epochs, seed=seed, workers=1).wv
    # From a small corpus, all vectors lean one way, and one noun would be nearest to most words.
    vectors.vectors = unit_length(vectors.vectors)
    vectors.vectors -= vectors.vectors.mean(0)
    return vectors


def _nearest_nouns(vectors: KeyedVectors, nouns: Sequence[str]) -> dict[str, str]:
    """Map each other word that has a vector, in lower case, to the noun nearest by cosine."""
    row_of: dict[str, int] = {}
    for row, word in enumerate(vectors.index_to_key):
        if word and word[0].isalpha():
            row_of.setdefault(word.lower(), row)
    known = [noun for noun in nouns if noun in row_of]
    targets = unit_length(vectors.vectors[[row_of.pop(noun) for noun in known]])
    others, nearest = list(row_of), dict[str, str]()
    for start in range(0, len(others) if known else 0, WORDS_PER_BLOCK):
        block = others[start : start + WORDS_PER_BLOCK]
        best = np.argmax(vectors.vectors[[row_of[word] for word in block]] @ targets.T, axis=1)
        nearest.update(zip(block, (known[at] for at in best), strict=True))
    return nearest
