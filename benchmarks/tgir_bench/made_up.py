"""Pictures to measure on when the user brings none."""

import io

import numpy as np
from PIL import Image

import tgir

NOUNS = ("bridge", "wharf", "crane", "church", "nurse", "train", "barn", "market", "tower")


def caption(number: int) -> str:
    first, second = np.random.default_rng(number).choice(NOUNS, 2)
    return f"A {first} near the {second}, negative {number}"


def jpeg(number: int, width: int = 640, height: int = 480) -> bytes:
    """With detail at two scales so that it decodes about as slowly as a photograph."""
    rng = np.random.default_rng(number)
    coarse = Image.fromarray(rng.integers(20, 235, (12, 16, 3), np.uint8)).resize((width, height))
    grainy = np.asarray(coarse) + rng.integers(-12, 13, (height, width, 1), np.int16)
    file = io.BytesIO()
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return file.getvalue()


def records(count: int) -> list[tgir.Record]:
    return [tgir.Record(f"picture-{n}", jpeg(n), caption(n)) for n in range(count)]
