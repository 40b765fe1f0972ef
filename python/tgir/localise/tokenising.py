"""Turns texts into token ids, by byte-pair encoding.

SigLIP 2's vocabulary takes over a second to load, which is most of a short command's time. But
byte-pair encoding can only make tokens that occur in the text. So a process's first few short texts
each get a tokenizer with just those, from tables that are prepared once. The ids are the same.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from tgir.arrays import Array
from tgir.models.card import TOKENIZER
from tgir.runtimes.cache import FileCache

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from tgir.models.library import Model

SHORT_TEXT = 1000
QUICK_CALLS = 8
"""One search may need several. Each costs a fortieth of what loading the whole vocabulary does."""


class Tokeniser:
    """Tokenises texts for one model, and puts off loading its whole vocabulary while it can."""

    def __init__(self, model: Model) -> None:
        self._model = model
        # No other model is known to have plain byte-pair encoding.
        self._quick_calls_left = QUICK_CALLS if model.is_built_in else 0

    def load(self) -> Tokenizer:
        """Load the whole vocabulary, which all later texts use, and return its tokenizer."""
        self._quick_calls_left = 0
        return self._whole

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Return each text's token ids, with no start token, end token or padding."""
        joined = " ".join(texts)
        is_quick = self._quick_calls_left > 0 and len(joined) <= SHORT_TEXT
        self._quick_calls_left -= 1
        tokenizer = self._for_text(joined) if is_quick else self.load()
        return [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]

    @cached_property
    def _whole(self) -> Tokenizer:
        return _loaded(self._model.file(TOKENIZER).read_bytes())

    def _for_text(self, text: str) -> Tokenizer:
        """Build a tokenizer that has only the tokens and merges that can occur in `text`."""
        name = f"tokenizer-{self._model.card.sha256[TOKENIZER][:24]}.1"
        tables = FileCache().tensors(name, self._tables)
        content = json.loads(tables["rest"].tobytes())
        normal = _loaded(tables["rest"].tobytes()).normalizer.normalize_str(text)
        lengths = range(1, int(tables["longest"][0]) + 1)
        pieces = list({normal[at : at + n] for at in range(len(normal)) for n in lengths})
        places = np.searchsorted(tables["hashes"][:-1], hashes := _hashes(pieces))
        found = np.flatnonzero(tables["hashes"][places] == hashes)
        spelling = {int(tables["ids"][places[at]]): pieces[at] for at in found}
        merges = tables["merges"][np.isin(tables["merges"][:, 2], list(spelling))].tolist()
        content["model"]["vocab"] |= {piece: number for number, piece in spelling.items()}
        content["model"]["merges"] = [
            [spelling[left], spelling[right]] for left, right, _ in merges
        ]
        return _loaded(json.dumps(content).encode())

    def _tables(self) -> Mapping[str, Array]:
        """Convert the model's tokenizer file into arrays that can be searched without parsing.

        Returns:
            `hashes`, the tokens' sorted hashes, with their `ids`; `merges`, as rows of the left,
            right and merged id; `longest`, the length of the longest token; and `rest`, the file's
            JSON with only the tokens that any text may need.
        """
        content = json.loads(self._model.file(TOKENIZER).read_bytes())
        ids, merges = content["model"]["vocab"], content["model"]["merges"]
        always = [token["content"] for token in content["added_tokens"]]
        # A letter that the vocabulary lacks is spelt in bytes.
        always += [f"<0x{byte:02X}>" for byte in range(256)]
        content["model"] |= {"vocab": {k: ids[k] for k in always if k in ids}, "merges": []}
        order = np.argsort(hashes := _hashes(ids))
        return {
            "rest": np.frombuffer(json.dumps(content).encode(), np.uint8),
            "longest": np.array([max(map(len, ids))]),
            "hashes": hashes[order],
            "ids": np.array(list(ids.values()), np.int32)[order],
            "merges": np.array([(ids[a], ids[b], ids[a + b]) for a, b in merges], np.int32),
        }


def _loaded(content: bytes) -> Tokenizer:
    """Parse a tokenizer's JSON, and turn off its padding, truncation and special tokens."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_buffer(content)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # An "<eos>" in a caption is only text.
    return tokenizer


def _hashes(pieces: Iterable[str]) -> Array:
    digests = (xxhash.xxh3_64_intdigest(piece.encode()) for piece in pieces)
    return np.fromiter(digests, np.uint64).view(np.int64)
