"""Pictures to measure on when the user brings none."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

import tgir

NOUNS = ("bridge", "wharf", "crane", "church", "nurse", "train", "barn", "market", "tower")


def caption(number: int) -> str:
    """Make up a short caption, which is always the same for the same number."""
    first, second = np.random.default_rng(number).choice(NOUNS, 2)
    return f"A {first} near the {second}, negative {number}"


def jpeg(number: int, width: int = 640, height: int = 480) -> bytes:
    """Make up a JPEG file's content, which is always the same for the same number and size.

    The picture has detail at two scales, so that it decodes about as slowly as a photograph.
    """
    rng = np.random.default_rng(number)
    coarse = Image.fromarray(rng.integers(20, 235, (12, 16, 3), np.uint8)).resize((width, height))
    grainy = np.asarray(coarse) + rng.integers(-12, 13, (height, width, 1), np.int16)
    file = io.BytesIO()
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return file.getvalue()


def records(count: int) -> "list[tgir.Record]":
    """Make up captioned records whose pictures are JPEGs in memory."""
    return [tgir.Record(f"picture-{n}", jpeg(n), caption(n)) for n in range(count)]


def files(folder: Path, count: int, distinct: int = 32) -> "list[tgir.Record]":
    """Write `count` JPEG files into `folder`, and return a record for each.

    The files repeat `distinct` pictures of 640 × 480 pixels, but every caption is different.
    """
    contents = [jpeg(number) for number in range(min(count, distinct))]
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(contents[number % distinct])
    # Guidance ignores words with digits, so the number is spelt in letters.
    names = (str(n).translate(str.maketrans("0123456789", "bakerstown")) for n in range(count))
    return [
        tgir.Record(str(n), folder / f"{n}.jpg", f"{name.title()} street. {caption(n)}", {"n": n})
        for n, name in enumerate(names)
    ]
