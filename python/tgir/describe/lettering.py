"""Reads signs and inscriptions (OCR), with RapidOCR's PP-OCR networks on the CPU.

A scan goes in. The words that were read with confidence come out, with their boxes and lines.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from tgir.pictures.boxes import Box, rounded
from tgir.pictures.decoding.libraries import Library
from tgir.pictures.images import Picture
from tgir.runtimes.onnx_session import onnxruntime
from tgir.settings import usable_cores
from tgir.text.words import is_unspaced
from tgir.thread_pools import limit_shared_pool

LONGEST_SIDE = 2000
# RapidOCR enlarges a picture until its shorter side has this many pixels, whatever that makes of
# the longer one. A picture that would then exceed LONGEST_SIDE is a strip, which tgir sizes itself.
SHORT_SIDE = 736
# No letter is legible in a picture that is thinner than this.
THINNEST_SIDE = 8
LEAST_CONFIDENCE = 0.9
# Windows and railings are often read, and with confidence, as a letter or two.
FEWEST_LETTERS = 3
# Two pieces of a word lie closer than this share of its height, even beside an M or a W.
WIDEST_GAP_IN_A_WORD = 0.6
# Padding is off too, as the detector overlooks small words on a large, blank ground.
_WITHOUT_RESIZING = {"Det.limit_side_len": THINNEST_SIDE, "Global.use_vertical_padding": False}

# RapidOCR imports OpenCV and its other native libraries only with its module `main`.
RAPIDOCR = Library("OCR", "rapidocr", package="rapidocr", extra="ocr", extension="rapidocr.main")
OPENCV = Library("OCR", "cv2", package="opencv-python-headless", extra="ocr")


def require_rapidocr() -> Any:
    """Import RapidOCR, or raise an error that says how to install or mend it."""
    onnxruntime()  # Importing it before RapidOCR does keeps its telemetry off.
    OPENCV.load()
    return RAPIDOCR.load()


class _Reading(NamedTuple):
    """Some letters that RapidOCR has read, with the corners of their box, clockwise."""

    text: str
    confidence: float
    corners: list[list[float]]


class LetterReader:
    """Reads the words in pictures. Its networks come in RapidOCR's wheel, so none is downloaded."""

    def __init__(self) -> None:
        self._threads = usable_cores()
        options = {
            "Global.log_level": "critical",
            "Global.text_score": LEAST_CONFIDENCE,
            "EngineConfig.onnxruntime.intra_op_num_threads": self._threads,
            # Otherwise a fifth of the time goes into getting fresh pages from the system.
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
        }
        # An engine loads its networks only when it is first used.
        new_engine = require_rapidocr().RapidOCR
        self._engine = new_engine(params=options | {"Det.limit_side_len": SHORT_SIDE})
        self._strip_engine = new_engine(params=options | _WITHOUT_RESIZING)

    def read(self, picture: Picture) -> Iterator[tuple[str, Box, int]]:
        """Yield each word that is read with confidence, its box in pixels and its line's number."""
        image, bounds = picture.image, (LONGEST_SIDE, LONGEST_SIDE)
        short, long = sorted(image.size)
        if min(short, short * LONGEST_SIDE / long) < THINNEST_SIDE:
            return
        is_strip = long * SHORT_SIDE / short > LONGEST_SIDE
        if is_strip or long > LONGEST_SIDE:
            image = ImageOps.contain(image, bounds, Image.Resampling.LANCZOS)
        engine, cv2 = self._strip_engine if is_strip else self._engine, OPENCV.load()
        with limit_shared_pool("OpenCV", self._threads, cv2.getNumThreads, cv2.setNumThreads):
            found = engine(image, return_word_box=True)
        scale = np.divide(picture.size, image.size)
        texts = getattr(found, "txts", None) or ()
        for line, pieces in enumerate(found.word_results if texts else ()):
            if sum(len(text) for text, *_ in pieces) < FEWEST_LETTERS:
                continue
            for text, confidence, corners in _whole_words([_Reading(*p) for p in pieces], texts):
                if confidence >= LEAST_CONFIDENCE and any(map(str.isalnum, text)):
                    points = (np.array(corners) * scale).clip(0, picture.size)
                    (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
                    yield text, rounded((x0, y0, x1, y1)), line


def _whole_words(pieces: Sequence[_Reading], lines: Sequence[str]) -> list[_Reading]:
    """Join the pieces of one line again wherever the network read no space between them.

    RapidOCR cuts a word wherever two letters' centres lie far apart, as they do beside a wide
    letter, and into single letters in a line that has any Chinese. `lines` are the picture's lines
    as they were read, which are not always as many as its lists of pieces.
    """
    letters = "".join(piece.text for piece in pieces)
    line = next((each.split() for each in lines if "".join(each.split()) == letters), None)
    if line is None:
        return list(pieces)
    starts = {0, *itertools.accumulate(map(len, line))}
    words, at = list[_Reading](), 0
    for piece in pieces:
        if at in starts or _stand_apart(words[-1], piece):
            words.append(piece)
        else:
            text, confidence, corners = words.pop()
            least = min(confidence, piece.confidence)
            words.append(_Reading(text + piece.text, least, corners + piece.corners))
        at += len(piece.text)
    return words


def _stand_apart(word: _Reading, piece: _Reading) -> bool:
    """Tell whether two neighbours are words of their own, although no space was read there."""
    if is_unspaced(word.text[-1]) or is_unspaced(piece.text[0]):
        return True
    ours, theirs = np.array(word.corners), np.array(piece.corners)
    gap = np.linalg.norm(ours[:, None] - theirs, axis=2).min()
    height = np.linalg.norm(theirs[3] - theirs[0])
    # Single letters that lie far apart are a word that is spaced out.
    return len(piece.text) > 1 and bool(gap > WIDEST_GAP_IN_A_WORD * height)
