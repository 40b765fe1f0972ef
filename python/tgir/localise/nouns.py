"""Reads a text as a trained localiser does: as a bag of the nouns in its vocabulary.

Nouns are found by NLTK's part-of-speech tagger. One that is not in the vocabulary stands for the
nearest that is, by word vectors.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel

from tgir.arrays import Floats
from tgir.errors import ModelError
from tgir.localise.text import REMEMBERED_TEXTS
from tgir.models.card import TAGGER, VOCABULARY
from tgir.models.library import Model

_TOKEN = re.compile(r"\w+(?:-\w+)*|['’]\w+|\S")  # noqa: RUF001


class Vocabulary(BaseModel):
    """The words that a trained localiser knows, as they are kept in its folder.

    Attributes:
        nouns: The nouns that it can point at, in the order of the detector's outputs.
        nearest: For each other word that has a word vector, the noun whose vector is nearest.
        stop_words: The words that are never taken for nouns.
    """

    nouns: list[str]
    nearest: dict[str, str]
    stop_words: list[str]


def words_by_line(text: str) -> list[list[str]]:
    """Split each line of a text that is not blank into words and punctuation marks.

    They are in lower case, as the tagger takes any capitalised word for a name.
    """
    lines = unicodedata.normalize("NFC", text).lower().splitlines()
    return [words for line in lines if (words := _TOKEN.findall(line))]


def nouns_in(text: str, tagger: Any, stop_words: Collection[str]) -> Iterator[str]:
    """Yield each word of a text that NLTK's `tagger` takes for a noun, except for stop words."""
    for words in words_by_line(text):
        for word, tag in tagger.tag(words):
            if tag.startswith("NN") and word[0].isalpha() and word not in stop_words:
                yield word


class NounEncoder:
    """Encodes texts for a trained localiser. It loads its vocabulary and tagger on first use."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs_of = lru_cache(REMEMBERED_TEXTS)(self._find_outputs)

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return a bag of nouns for each text, shaped (texts, nouns in the vocabulary).

        A row is 1 at the text's nouns and 0 elsewhere. A text with none gets a flat heatmap.
        """
        bags = np.zeros((len(texts), len(self._vocabulary.nouns)), np.float32)
        for bag, text in zip(bags, texts, strict=True):
            bag[self._outputs_of(text)] = 1
        return bags

    def knows(self, text: str) -> bool:
        """Return whether any word of the text stands for a noun of the vocabulary."""
        return bool(self._outputs_of(text))

    def _find_outputs(self, text: str) -> list[int]:
        """Return the positions in the vocabulary of the nouns that the text's words stand for."""
        outputs, nearest = self._output_of_noun, self._vocabulary.nearest
        stop_words = frozenset(self._vocabulary.stop_words)
        words = {word for line in words_by_line(text) for word in line} - stop_words
        # A short phrase gives the tagger little context. So a known noun counts however it is
        # tagged, and where there seems to be no noun at all, every word is taken for one.
        tagged = nouns_in(text, self._tagger, stop_words)
        nouns = (words & outputs.keys()) | {nearest[word] for word in tagged if word in nearest}
        return [outputs[noun] for noun in nouns or {nearest[w] for w in words & nearest.keys()}]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.model_validate_json(self._model.file(VOCABULARY).read_bytes())

    @cached_property
    def _output_of_noun(self) -> dict[str, int]:
        return {noun: at for at, noun in enumerate(self._vocabulary.nouns)}

    @cached_property
    def _tagger(self) -> Any:
        try:
            from nltk.tag import PerceptronTagger
        except ModuleNotFoundError as error:
            raise ModelError(
                "A trained localiser needs nltk. In tgir's checkout, run: pip install '.[words]'"
            ) from error
        return PerceptronTagger.decode_json_obj(json.loads(self._model.file(TAGGER).read_bytes()))
