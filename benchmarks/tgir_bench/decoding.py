"""The time from a 30-megapixel JPEG to a network's input, against plain Pillow."""

import io

import numpy as np
from PIL import Image

from tgir.arrays import Pixels
from tgir.pictures.canvas import Canvas
from tgir.pictures.images import read_picture
from tgir_bench import made_up
from tgir_bench.timing import Row, contest, require_agreement

MASTER, SIDE = (6400, 4800), 256


def measure_decoding(rounds: int) -> list[Row]:
    """Time tgir and Pillow at decoding one large JPEG into 256 × 256 pixels."""
    master = made_up.jpeg(0, *MASTER)

    def ours() -> Pixels:
        return read_picture(master, enough=SIDE).on_canvas(Canvas(SIDE))

    def pillow() -> Pixels:
        return np.asarray(Image.open(io.BytesIO(master)).convert("RGB").resize((SIDE, SIDE)))

    work = f"JPEG of {MASTER[0]} × {MASTER[1]}, {len(master) / 1e6:.1f} MB"
    require_agreement(abs(ours() - pillow().astype(int)).mean() < 1, "Pillow", work)
    return contest(work, ours, {"Pillow": pillow}, rounds)
