"""Embeds texts with an image-text model's text tower, in the space of its picture embeddings.

Texts go in, and unit vectors come out. A text that is longer than the model's context is split into
pieces, whose embeddings are averaged.
"""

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
from tgir.text.messages import Message

REMEMBERED_TEXTS = 20_000
PIECES_PER_RUN = 32
LONGEST_QUERY = 10_000
# Things that pictures of any kind show. Stored vectors depend on this list, so never change it.
COMMON_THINGS = (
    "a person, an animal, a plant, a tree, a sky, a lake, a field, a street, a building, a room, "
    "a table, a vehicle, a machine, a garment, a meal, a sign"
)


def require_words(text: object) -> str:
    """Return a query's text, with each NUL and lone surrogate replaced by a space.

    Raises:
        InputError: The text is not a string, is blank, or is longer than `LONGEST_QUERY`.
    """
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The text of a query needs at least one word, not {text!r}.")
    if len(text) > LONGEST_QUERY:
        raise InputError(
            Message(
                "The text has {count} characters. Keep it to {most}.",
                count=len(text),
                most=LONGEST_QUERY,
            )
        )
    return re.sub("[\0\ud800-\udfff]", " ", text)


class TextEncoder:
    """Embeds texts with an image-text network, and caches the recent ones. It is thread-safe.

    The text tower is loaded when the first text is encoded.
    """

    def __init__(self, network: Network, tokeniser: Tokeniser | None = None) -> None:
        model = network.model
        if model.card.text is None:
            raise ModelError(f"{model.name} cannot read text. Use an image-text model: SigLIP 2.")
        self._network, self._tower = network, model.card.text
        self._tokeniser = tokeniser or Tokeniser(model)
        self._remembered: OrderedDict[str, Future[Floats]] = OrderedDict()
        self._lock = threading.Lock()
        self._pieces_per_run = max(PIECES_PER_RUN, network.device.batch_size)

    @property
    def revision(self) -> str:
        """The SHA-256 of the model's weights, which tells what its embeddings mean."""
        return self._network.model.card.revision

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return a unit embedding for each text, shaped (texts, width).

        Case and spacing are ignored. A text that is longer than the model's context gets the
        normalised mean of its pieces' embeddings.
        """
        keys = [" ".join(unicodedata.normalize("NFC", text).lower().split()) for text in texts]
        claimed: dict[str, Future[Floats]] = {}
        # The cache holds futures, so that a text is embedded once however many threads want it,
        # and yet no lock is held while the network runs.
        with self._lock:
            for key in keys:
                if key not in self._remembered:
                    self._remembered[key] = claimed[key] = Future()
                self._remembered.move_to_end(key)
            futures = [self._remembered[key] for key in keys]
            while len(self._remembered) > REMEMBERED_TEXTS:
                self._remembered.popitem(last=False)
        try:
            for future, vector in zip(claimed.values(), self._embed(list(claimed)), strict=True):
                future.set_result(vector)
        except BaseException:
            self.forget()
            for future in claimed.values():
                future.cancel()
            raise
        try:
            return np.stack([future.result() for future in futures])
        except CancelledError:  # Another thread claimed one of the texts, and then failed.
            return self.encode(texts)

    def load(self) -> None:
        """Load the vocabulary and the network, so that no query has to wait for them."""
        self._tokeniser.load()
        self._embed(["a street"])

    def forget(self) -> None:
        """Empty the cache of recent texts' embeddings."""
        with self._lock:
            self._remembered.clear()

    def encode_in_contrast(self, texts: Sequence[str]) -> Floats:
        """Return each text's embedding minus `common`, shaped (texts, width).

        The part that all embeddings share would light up the same cells whatever is asked.
        """
        return self.encode(texts) - self.common

    @cached_property
    def common(self) -> Floats:
        """The mean embedding of `COMMON_THINGS`. For a built-in model, it is cached on disk."""

        def made() -> dict[str, Floats]:
            return {"mean": np.mean(self._embed(COMMON_THINGS.split(", ")), axis=0)}

        if not (model := self._network.model).is_built_in:
            return made()["mean"]
        # Each kind of runner rounds in its own way, and so has its own file.
        runner = type(self._network.runner("text")).__name__
        name = f"common-{model.card.revision[:24]}.{runner}-{VERSION}"
        return FileCache("common").tensors(name, made)["mean"]

    def _embed(self, texts: list[str]) -> list[Floats]:
        """Return a unit embedding for each text, without using the cache."""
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
        """Embed (pieces, context) token ids, in batches that halve when the GPU is full."""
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
        """Split a text's token ids evenly into pieces that fit the context with an end token."""
        count = max(1, math.ceil(len(ids) / (self._tower.context - 1)))
        return [piece.tolist() for piece in np.array_split(np.array(ids, np.int64), count)]
