"""A large gallery made from a few real pictures' descriptors, with no network.

Each picture is a mixture of real ones and noise. Pictures come in scattered groups of 1 to 250, and
each leans towards a second group. Most are in groups of under 100, so the end of a query's top 100
is a matter of small differences between strangers.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

import tgir
from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.describe.columns import LOCAL_DESCRIPTORS, REGION_CODES, SENTENCE, THUMBNAIL
from tgir.progress import ProgressCallback
from tgir.sources.source import InMemory
from tgir.store import Store, StoredRecord
from tgir_bench.made_up import NOUNS

ROWS_PER_COMMIT = 8192  # Segments of this size are not compacted.
LARGEST_GROUP, MOST_REAL, QUIRKS = 250, 4096, 4096
YEARS, NAMES, SUBJECTS = 100, 50_021, 211
SYLLABLES = ("bor", "dan", "fel", "gru", "hok", "lim", "mas", "rit", "sul", "wen")
QUARTERS = [0, 1, 5, 10]
"""The ingredients that a picture shows: two of its group, one of a second group, and its own."""
LOW_BITS_OF_CODES = 0b01010101
# These weights are relative to a group's centre, whose mixture of real pictures has length 1.
QUIRK, LEANING, OWN_MIXTURE, NOISE = 0.4, 0.7, 0.5, 0.5


class Synthesiser:
    """A maker of stored rows for the made-up pictures numbered below `size`.

    Their descriptors are mixed from those of the index at `real`, which needs at least two
    pictures.
    """

    def __init__(self, real: Path, size: int) -> None:
        with Store.open(real).reading() as reader:
            snapshot = reader.open_snapshot()(check=False)
        if len(snapshot) < 2:
            raise tgir.InputError("A made-up gallery is mixed from real pictures. Give it several.")
        chosen = np.linspace(0, len(snapshot) - 1, min(len(snapshot), MOST_REAL)).astype(np.int64)
        self._real = {name: snapshot.read(name, chosen) for name in snapshot.column_names}
        self._count, rng = len(chosen), np.random.default_rng(0)

        odds = np.arange(1, LARGEST_GROUP + 1) ** -2.0
        sizes = 1 + rng.choice(LARGEST_GROUP, size, p=odds / odds.sum())
        self._groups = rng.permutation(np.arange(size).repeat(sizes)[:size])
        groups = self._groups.max() + 1
        self._ingredients = np.hstack(
            [
                rng.integers(self._count, size=(groups, 3)),
                self._count + rng.integers(QUIRKS, size=(groups, 2)),
            ]
        )
        shares = unit_length(rng.dirichlet(np.ones(3), groups))
        self._shares = np.hstack([shares, np.full((groups, 2), QUIRK, np.float32)])
        self._bases = {
            name: self._basis(values, rng)
            for name, values in self._real.items()
            if values.dtype == np.float16
            and not name.startswith("_")
            and not name.endswith(".heat")
        }

    def add_to(self, path: Path, numbers: range, progress: ProgressCallback) -> None:
        """Write the pictures with these numbers straight into the store of the index at `path`.

        That index must have the real index's recipe.
        """
        nowhere = InMemory()
        with Store.open(path).writing() as writer:
            for start in range(0, len(numbers), ROWS_PER_COMMIT):
                block = numbers[start : start + ROWS_PER_COMMIT]
                records = [
                    StoredRecord(id_of(n), _caption(n), _fields(n), nowhere, (640, 480))
                    for n in block
                ]
                writer.put(records, self._columns(np.array(block)))
                progress(tgir.Progress("Making up a gallery", start + len(block), len(numbers)))

    def _columns(self, numbers: Ints) -> dict[str, Array]:
        """Make up all the columns, each with a row for every one of the numbered pictures.

        A descriptor mixes the centre of the picture's group, the centre of a second group, two
        random real pictures and noise.
        """
        rng, count = np.random.default_rng(numbers[0]), len(numbers)
        own, other = self._groups[numbers], rng.choice(self._groups, count)
        strangers = rng.integers(self._count, size=(count, 2))
        ingredients = np.hstack([self._ingredients[own], self._ingredients[other], strangers])
        leanings = rng.uniform(0, LEANING, (count, 1))
        mixtures = OWN_MIXTURE * unit_length(rng.random((count, 2)))
        shares = np.hstack([self._shares[own], leanings * self._shares[other], mixtures])
        starts = np.arange(0, shares.size + 1, shares.shape[1])
        mixing = sparse.csr_array(
            (unit_length(shares).ravel(), ingredients.ravel(), starts),
            (count, self._count + QUIRKS),
        )

        columns: dict[str, Array] = {}
        for name in sorted(self._real):
            real, unguided = self._real[name], name.removesuffix(".guided")
            if name != unguided:
                columns[name] = columns[unguided]
            elif name in self._bases:
                mean, basis, spread = self._bases[name]
                noise = np.frombuffer(rng.bytes(count * len(mean)), np.int8).reshape(count, -1)
                values = mixing @ basis + mean + noise * np.float32(NOISE * spread * 3**0.5 / 128)
                columns[name] = unit_length(values.reshape(count, *real.shape[1:])).astype("f2")
            elif name == THUMBNAIL:
                columns[name] = _mosaics(real, ingredients[:, QUARTERS])
            elif name == LOCAL_DESCRIPTORS:
                columns[name] = _with_flips(_mosaics(real, ingredients[:, QUARTERS]), 0xFF, rng)
            elif name == REGION_CODES:
                columns[name] = _with_flips(real[ingredients[:, 0]], LOW_BITS_OF_CODES, rng)
            else:
                columns[name] = numbers[:, None] if name == SENTENCE else real[ingredients[:, 0]]
        return columns

    @staticmethod
    def _basis(real: Array, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
        """Return a column's mean, the directions to mix, and its standard deviation.

        The directions are the centred real rows, followed by `QUIRKS` random rows.
        """
        rows = real.reshape(len(real), -1).astype(np.float32)
        spread = float((centred := rows - rows.mean(0)).std())
        quirks = rng.standard_normal((QUIRKS, rows.shape[1]), np.float32) * np.float32(spread)
        return rows.mean(0), np.vstack([centred, quirks]), spread


def _mosaics(real: Array, sources: Ints) -> Array:
    """Make square grids whose quarters come from the real pictures `sources`, shaped (N, 4)."""
    grids, half = real[sources[:, 0]], real.shape[1] // 2
    grids[:, :half, half:] = real[sources[:, 1], :half, half:]
    grids[:, half:, :half] = real[sources[:, 2], half:, :half]
    grids[:, half:, half:] = real[sources[:, 3], half:, half:]
    return grids


def _with_flips(rows: Array, bits: int, rng: np.random.Generator) -> Array:
    """Flip an eighth of these `bits` of each byte, so that no picture has an exact copy."""
    shape = 3, len(rows), *[1] * (rows.ndim - 2), rows.shape[-1]
    rows ^= np.bitwise_and.reduce(rng.integers(256, size=shape, dtype=np.uint8)) & bits
    return rows


def id_of(number: int) -> str:
    """Return the record id of the made-up picture with this number."""
    return f"made-up-{number}"


def _caption(number: int) -> str:
    first, second = divmod(number * 7919 % len(NOUNS) ** 2, len(NOUNS))
    return f"A {NOUNS[first]} near the {NOUNS[second]}, negative {number}"


def name_of(number: int) -> str:
    """Return the made-up surname of the photographer of the picture with this number."""
    digits = f"{number * 7919 % NAMES:05}"
    return "".join(SYLLABLES[int(digit)] for digit in digits).title()


def _fields(number: int) -> dict[str, object]:
    """Make up metadata: a year, a date in one of four spellings, a name and some subjects."""
    year, month, day = 1850 + number % YEARS, 1 + number % 11, 1 + number % 27
    dates = f"{month}/{day}/{year}", f"ca. {year}", f"{year}/{year + 5}", f"{year}-{month:02}"
    subjects = NOUNS[number % len(NOUNS)], f"Series {number % SUBJECTS}", "Photographs"
    return {
        "year": year,
        "date": dates[number // YEARS % len(dates)],
        "photographer": name_of(number),
        "subjects": "; ".join(subjects),
    }
