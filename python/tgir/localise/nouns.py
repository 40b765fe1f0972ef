"""A trained localiser's view of text: the nouns of its vocabulary."""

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
    nouns: list[str]
    """In the order of the detector's outputs."""
    nearest: dict[str, str]
    """For other words, the noun that is nearest in a word-vector space."""
    stop_words: list[str]


def sentences(text: str) -> list[list[str]]:
    """The words of each line. In lower case, as a tagger takes any capital for a name."""
    lines = unicodedata.normalize("NFC", text).lower().splitlines()
    return [words for line in lines if (words := _TOKEN.findall(line))]


def nouns_in(text: str, tagger: Any, stop_words: Collection[str]) -> Iterator[str]:
    for words in sentences(text):
        for word, tag in tagger.tag(words):
            if tag.startswith("NN") and word[0].isalpha() and word not in stop_words:
                yield word


class NounEncoder:
    """Loads its vocabulary and tagger on the first text that it meets."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs_of = lru_cache(REMEMBERED_TEXTS)(self._find_outputs)

    def encode(self, texts: Sequence[str]) -> Floats:
        """For each text, 1 at each of its nouns. Without any, its heatmap is flat."""
        bags = np.zeros((len(texts), len(self._vocabulary.nouns)), np.float32)
        for bag, text in zip(bags, texts, strict=True):
            bag[self._outputs_of(text)] = 1
        return bags

    def knows(self, text: str) -> bool:
        return bool(self._outputs_of(text))

    def _find_outputs(self, text: str) -> list[int]:
        outputs, nearest = self._output_of_noun, self._vocabulary.nearest
        stop_words = frozenset(self._vocabulary.stop_words)
        words = {word for line in sentences(text) for word in line} - stop_words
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
