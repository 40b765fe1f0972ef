"""Pictures and galleries to measure on when the user brings none."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

import tgir
from tgir.arrays import unit_length
from tgir.describe.columns import ASPECT, FRAME
from tgir.store import Source, Store, StoredRecord

ROWS_PER_COMMIT = 4096
GROUP_SIZE = 16
NOUNS = ("bridge", "wharf", "crane", "church", "nurse", "train", "barn", "market", "tower")


def caption(number: int) -> str:
    first, second = np.random.default_rng(number).choice(NOUNS, 2)
    return f"A {first} near the {second}, negative {number}"


def jpeg(number: int) -> bytes:
    """640 × 480, with detail at two scales so that it decodes about as slowly as a photograph."""
    rng = np.random.default_rng(number)
    coarse = Image.fromarray(rng.integers(20, 235, (12, 16, 3), np.uint8)).resize((640, 480))
    grainy = np.asarray(coarse) + rng.integers(-12, 13, (480, 640, 1))
    file = io.BytesIO()
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
    return file.getvalue()


def records(count: int) -> list[tgir.Record]:
    return [tgir.Record(f"picture-{n}", jpeg(n), caption(n)) for n in range(count)]


def pad_gallery(path: Path, size: int) -> None:
    """Grow the index to `size` with random descriptors in groups, without running a network."""
    rng = np.random.default_rng(0)
    nowhere = Source(None, None, 0, None, "")
    with Store.open(path).writing() as writer:
        real = writer.pin_vectors()()
        likes = writer.sample_row()
        for start in range(len(real), size, ROWS_PER_COMMIT):
            numbers = range(start, min(start + ROWS_PER_COMMIT, size))
            groups = rng.integers(len(numbers) // GROUP_SIZE + 1, size=len(numbers))
            columns = {}
            for name, like in likes.items():
                if name in (FRAME, ASPECT):
                    columns[name] = np.tile(like, (len(numbers), 1))
                    continue
                if like.dtype.kind != "f":
                    columns[name] = rng.integers(
                        256, size=(len(numbers), *like.shape), dtype=like.dtype
                    )
                    continue
                centres, noise = rng.standard_normal((2, len(numbers), *like.shape), np.float32)
                values = unit_length(centres[groups] + noise).astype(like.dtype)
                columns[name] = np.abs(values) if name.endswith(".heat") else values
            writer.put(
                [StoredRecord(f"made-up-{n}", caption(n), {}, nowhere, (1, 1)) for n in numbers],
                columns,
            )
