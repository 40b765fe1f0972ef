"""Grounding: choosing the sentence of a caption that says what its picture shows.

An archive's caption mixes description with dates, donors and shelf marks. A picture's embedding and
those of its caption's sentences go in. The sentence with the highest image-text cosine comes out,
to guide pooling, and so do the cosines, which say how far the caption can be relied on.
"""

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
"""How many sentences a caption is split into. Each costs a pass of the text network."""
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
CONSTANTS: dict[str, Array] = {
    "middle": np.array([1], np.int64),
    "last": np.array([2], np.int64),
    "tiny": np.array(1e-4, np.float32),
    "steepness": np.array(100, np.float32),
}


def sentences(caption: str) -> list[str]:
    """Split a caption into exactly `SENTENCES` lower-case sentences.

    Words with digits are dropped, as nothing in a picture shows a date or a number. In a long
    caption, the last sentence takes all that remains. In a short one, it is repeated. A caption
    that has no other words is kept as it is.
    """
    pieces = (
        " ".join(word for word in piece.split() if not any(map(str.isdigit, word))).strip(" .,")
        for piece in _SENTENCE_END.split(caption)
    )
    found = [*dict.fromkeys(p.lower() for p in pieces if any(map(str.isalpha, p)))] or [caption]
    if len(found) > SENTENCES:
        found[SENTENCES - 1 :] = [". ".join(found[SENTENCES - 1 :])]
    return found + found[-1:] * (SENTENCES - len(found))


def fingerprints(chosen: Sequence[str]) -> Ints:
    """Return a 64-bit hash of each sentence, by which pictures that share one can be found."""
    digests = (hashlib.sha256(s.encode(errors="replace")).digest()[:8] for s in chosen)
    return np.frombuffer(b"".join(digests), "<i8")


class Grounder:
    """Chooses the sentence that is nearest to each picture, on the image-text network's device.

    Attributes:
        encode: The function that turns sentences into unit embeddings, shaped (sentences, width).
        step: The small graph that makes the choice.
    """

    def __init__(self, network: Network, encode: Callable[[Sequence[str]], Floats]) -> None:
        (width,) = network.model.card.layers[LAYER]
        network.layers.add(LAYER)
        text = GRAPH.format(width=width, count=SENTENCES)
        self.encode = encode
        self.step = Step(network.runtime, text_graph("grounding", text, lambda: CONSTANTS))

    def choose(
        self, job: Job, embedding: DeviceArray, sentences: DeviceArray, targets: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """Queue the choice of one sentence for each picture.

        Args:
            job: The device's job, in which the work is queued.
            embedding: The pictures' embeddings, shaped (pictures, width).
            sentences: The sentences' unit embeddings, shaped (pictures, sentences, width).
            targets: The same sentences as the localiser encodes them, in the same shape.

        Returns:
            The chosen sentence's target, shaped (pictures, 1, width), in which near ties are
            blended, and every sentence's cosine with its picture, shaped (pictures, 1, sentences).
        """
        found = self.step.enqueue(job, embedding=embedding, sentences=sentences, targets=targets)
        return found["chosen"], found["cosines"]
