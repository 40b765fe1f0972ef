"""OCR of signs and inscriptions, by RapidOCR's PP-OCR networks on the CPU."""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from tgir.errors import InputError
from tgir.io.boxes import Box, rounded
from tgir.io.images import Picture
from tgir.runtimes.onnx_session import onnxruntime
from tgir.settings import usable_cores

LONGEST_SIDE = 2000
LEAST_CONFIDENCE = 0.9
# Windows and railings are often read, and with confidence, as a letter or two.
FEWEST_LETTERS = 3


def require_rapidocr() -> Any:
    """The package, or an error that names the extra."""
    onnxruntime()  # first, so that its telemetry is off
    try:
        return importlib.import_module("rapidocr")
    except ModuleNotFoundError as error:
        raise InputError(
            f"OCR needs {error.name}. In tgir's checkout, run: pip install '.[ocr]'"
        ) from error


class LetterReader:
    """Its networks come in the package's wheel, so nothing is downloaded."""

    def __init__(self) -> None:
        options = {"Global.log_level": "critical", "Global.text_score": LEAST_CONFIDENCE}
        options |= {"EngineConfig.onnxruntime.intra_op_num_threads": usable_cores()}
        self._engine = require_rapidocr().RapidOCR(params=options)

    def read(self, picture: Picture) -> Iterator[tuple[str, Box, int]]:
        """Each sure word of the whole scan, with its box and the number of its line."""
        (image := picture.image.copy()).thumbnail((LONGEST_SIDE,) * 2, Image.Resampling.LANCZOS)
        if min(image.size) < 16:
            return
        found = self._engine(image, return_word_box=True)
        scale = np.divide(picture.size, image.size)
        for line, words in enumerate(found.word_results if getattr(found, "txts", None) else ()):
            if sum(len(text) for text, *_ in words) < FEWEST_LETTERS:
                continue
            for text, confidence, corners in words:
                if confidence >= LEAST_CONFIDENCE and corners and any(map(str.isalnum, text)):
                    points = (np.array(corners) * scale).clip(0, picture.size)
                    (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
                    yield text, rounded((x0, y0, x1, y1)), line
