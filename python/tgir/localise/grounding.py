"""Choosing the sentence of a caption that says what its picture shows."""

import hashlib
import re
from collections.abc import Callable, Sequence

import numpy as np

from tgir.arrays import Array, DeviceArray, Floats, Ints
from tgir.runtimes import Network
from tgir.runtimes.device import Job
from tgir.runtimes.step import Step, text_graph

LAYER = "embedding"
SENTENCES = 3
"""Each costs a pass of the text network."""
# A full stop after a short word is mostly an abbreviation's, as in "St. Johns".
_SENTENCE_END = re.compile(r"(?<=\w{4})[.!?]\s|[;\n]")

# A steep softmax picks the sentence that is nearest to the picture, and keeps near ties stable.
GRAPH = """
grounding (
    float[batch, {width}] embedding,
    float[batch, {count}, {width}] sentences,
    float[batch, {count}, {width}] targets
) => (float[batch, 1, {width}] chosen, float[batch, 1, {count}] cosines) {{
    row = Unsqueeze (embedding, middle)
    length = ReduceL2 (row, last)
    safe_length = Max (length, tiny)
    unit = Div (row, safe_length)
    columns = Transpose <perm = [0, 2, 1]> (sentences)
    cosines = MatMul (unit, columns)
    logits = Mul (cosines, steepness)
    shares = Softmax <axis = 2> (logits)
    chosen = MatMul (shares, targets)
}}"""


def sentences(caption: str) -> list[str]:
    """Exactly `SENTENCES` of them, without the dates and numbers, which nothing in a picture shows.

    The last takes all that remains of a long caption, or is repeated in a short one.
    """
    pieces = (
        " ".join(word for word in piece.split() if not any(map(str.isdigit, word))).strip(" .,")
        for piece in _SENTENCE_END.split(caption)
    )
    found = [*dict.fromkeys(p.lower() for p in pieces if any(map(str.isalpha, p)))] or [caption]
    found[SENTENCES - 1 :] = filter(None, [". ".join(found[SENTENCES - 1 :])])
    return found + found[-1:] * (SENTENCES - len(found))


def fingerprints(chosen: Sequence[str]) -> Ints:
    digests = (hashlib.sha256(s.encode(errors="replace")).digest()[:8] for s in chosen)
    return np.frombuffer(b"".join(digests), "<i8")


class Grounder:
    def __init__(self, network: Network, encode: Callable[[Sequence[str]], Floats]) -> None:
        (width,) = network.model.card.layers[LAYER]
        network.layers.add(LAYER)

        def constants() -> dict[str, Array]:
            return {
                "middle": np.array([1], np.int64),
                "last": np.array([2], np.int64),
                "tiny": np.array(1e-4, np.float32),
                "steepness": np.array(100, np.float32),
            }

        text = GRAPH.format(width=width, count=SENTENCES)
        self.encode = encode
        self.step = Step(network.runtime, text_graph("grounding", text, constants))

    def choose(
        self, job: Job, embedding: DeviceArray, sentences: DeviceArray, targets: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """The best sentence's target, (N, 1, D), and each sentence's cosine, (N, 1, P)."""
        found = self.step.enqueue(job, embedding=embedding, sentences=sentences, targets=targets)
        return found["chosen"], found["cosines"]
