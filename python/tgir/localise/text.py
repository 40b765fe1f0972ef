"""Words to vectors in an image-text model's space."""

import math
import re
import threading
import unicodedata
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from functools import cached_property

import numpy as np

from tgir.arrays import Floats, Ints, unit_length
from tgir.errors import DeviceMemoryError, InputError, ModelError
from tgir.localise.tokenising import Tokeniser
from tgir.models.transformers import VERSION
from tgir.runtimes import Network
from tgir.runtimes.cache import FileCache

REMEMBERED_TEXTS = 20_000
PIECES_PER_RUN = 32
LONGEST_QUERY = 10_000
# What pictures of any kind hold. Stored vectors depend on it, so it must never change.
COMMON_THINGS = (
    "a person, an animal, a plant, a tree, a sky, a lake, a field, a street, a building, a room, "
    "a table, a vehicle, a machine, a garment, a meal, a sign"
)


def require_words(text: object) -> str:
    """A query's text, checked, with anything that is not a character turned into a space."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The text of a query needs at least one word, not {text!r}.")
    if len(text) > LONGEST_QUERY:
        raise InputError(f"The text has {len(text)} characters. Keep it to {LONGEST_QUERY}.")
    return re.sub("[\0\ud800-\udfff]", " ", text)


class TextEncoder:
    """Loads its network on the first text that it meets, and remembers recent texts."""

    def __init__(self, network: Network, tokeniser: Tokeniser | None = None) -> None:
        model = network.model
        if model.card.text is None:
            raise ModelError(f"{model.name} cannot read text. Use an image-text model: SigLIP 2.")
        self._network, self._tower = network, model.card.text
        self._tokeniser = tokeniser or Tokeniser(model)
        self._remembered: OrderedDict[str, Future[Floats]] = OrderedDict()
        self._lock = threading.Lock()
        self._pieces_per_run = max(PIECES_PER_RUN, network.device.batch_size)

    def encode(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text. One longer than the context is the mean of its pieces."""
        keys = [" ".join(unicodedata.normalize("NFC", text).lower().split()) for text in texts]
        mine: dict[str, Future[Floats]] = {}
        with self._lock:  # not held while the network runs, as each core has its own caption
            for key in keys:
                if key not in self._remembered:
                    self._remembered[key] = mine[key] = Future()
                self._remembered.move_to_end(key)
            promised = [self._remembered[key] for key in keys]
            while len(self._remembered) > REMEMBERED_TEXTS:
                self._remembered.popitem(last=False)
        try:
            for promise, vector in zip(mine.values(), self._embed(list(mine)), strict=True):
                promise.set_result(vector)
        except BaseException:
            self.forget()
            for promise in mine.values():
                promise.cancel()
            raise
        try:
            return np.stack([promise.result() for promise in promised])
        except CancelledError:  # the thread that took it on has failed
            return self.encode(texts)

    def forget(self) -> None:
        with self._lock:
            self._remembered.clear()

    def encode_in_contrast(self, texts: Sequence[str]) -> Floats:
        """Less what all words share, which lights up the same cells whatever is asked."""
        return self.encode(texts) - self.common

    @cached_property
    def common(self) -> Floats:
        """The mean embedding of common things."""

        def made() -> dict[str, Floats]:
            return {"mean": np.mean(self._embed(COMMON_THINGS.split(", ")), axis=0)}

        if not (model := self._network.model).is_built_in:
            return made()["mean"]
        runner = type(self._network.runner("text")).__name__  # which decides the rounding
        name = f"common-{model.card.revision[:24]}.{runner}-{VERSION}"
        return FileCache("common").tensors(name, made)["mean"]

    def _embed(self, texts: list[str]) -> list[Floats]:
        if not texts:
            return []
        split = [self._pieces(ids) for ids in self._tokeniser.ids(texts)]
        pieces = [piece for text_pieces in split for piece in text_pieces]
        token_ids = np.full((len(pieces), self._tower.context), self._tower.pad_id, np.int64)
        for row, piece in zip(token_ids, pieces, strict=True):
            row[: len(piece) + 1] = [*piece, self._tower.end_id]
        embeddings = self._run(token_ids)
        bounds = np.cumsum([len(text_pieces) for text_pieces in split])[:-1]
        return [unit_length(part.sum(0)) for part in np.split(unit_length(embeddings), bounds)]

    def _run(self, token_ids: Ints) -> Floats:
        embeddings: list[Floats] = []
        while len(token_ids):
            batch = token_ids[: self._pieces_per_run]
            try:
                embeddings.append(self._network.run("text", token_ids=batch)["embedding"])
                token_ids = token_ids[len(batch) :]
            except DeviceMemoryError:
                if len(batch) == 1:
                    raise
                self._pieces_per_run = len(batch) // 2
        return np.concatenate(embeddings)

    def _pieces(self, ids: list[int]) -> list[list[int]]:
        """The text's tokens in pieces of equal length, each leaving room for the end token."""
        count = max(1, math.ceil(len(ids) / (self._tower.context - 1)))
        return [piece.tolist() for piece in np.array_split(np.array(ids, np.int64), count)]
