"""Reads signs and inscriptions (OCR), with RapidOCR's PP-OCR networks on the CPU.

A scan goes in. The words that were read with confidence come out, with their boxes and lines.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from tgir.pictures.boxes import Box, rounded
from tgir.pictures.decoding.libraries import Library
from tgir.pictures.images import Picture
from tgir.runtimes.onnx_session import onnxruntime
from tgir.settings import usable_cores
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


class LetterReader:
    """Reads the words in pictures. Its networks come in RapidOCR's wheel, so none is downloaded."""

    def __init__(self) -> None:
        self._threads = usable_cores()
        options = {
            "Global.log_level": "critical",
            "Global.text_score": LEAST_CONFIDENCE,
            "EngineConfig.onnxruntime.intra_op_num_threads": self._threads,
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
        for line, words in enumerate(found.word_results if getattr(found, "txts", None) else ()):
            if sum(len(text) for text, *_ in words) < FEWEST_LETTERS:
                continue
            for text, confidence, corners in words:
                if confidence >= LEAST_CONFIDENCE and corners and any(map(str.isalnum, text)):
                    points = (np.array(corners) * scale).clip(0, picture.size)
                    (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
                    yield text, rounded((x0, y0, x1, y1)), line
