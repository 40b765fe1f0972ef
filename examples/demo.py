"""Indexes some photographs, searches them, and writes contact sheets: demo.py OUT [IMAGES]."""

import hashlib
import os
import shutil
import sys
from importlib import resources
from pathlib import Path

import tgir
from tgir.cli.progress_bars import progress_bars
from tgir.render import results_sheet

# Photographs that scikit-image ships, each CC0 or in the public domain. Some have no caption, as
# in a real archive.
SAMPLES = {
    "astronaut.png": "Eileen Collins in a flight suit, with a model of the Space Shuttle",
    "brick.png": "Brick paving",
    "camera.png": "A photographer at his tripod",
    "chelsea.png": None,
    "clock_motion.png": "Wall clock, blurred by a moving camera",
    "coffee.png": None,
    "coins.png": "Greek coins from Pompeii",
    "grass.png": None,
    "gravel.png": "Gravel",
    "hubble_deep_field.jpg": "Distant galaxies, from the Hubble Space Telescope",
    "rocket.jpg": None,
    "text.png": "Handwritten formulae",
}


def sample_records(folder: Path) -> list[tgir.Record]:
    """Copy scikit-image's sample photographs into `folder`, and return a record for each."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in SAMPLES:
        with resources.as_file(resources.files("skimage") / "data" / name) as sample:
            shutil.copyfile(sample, folder / name)
    return [tgir.Record(name, folder / name, caption) for name, caption in SAMPLES.items()]


def demo(out: Path, images: Path | None) -> None:
    """Index `images` or the samples in `out`, and search by words and then by the best hit.

    The environment variable WORDS gives the words to search for.
    """
    if images:
        records = list(tgir.read_collection(images))
        # Each folder of pictures gets an index of its own.
        name = hashlib.sha256(os.fsencode(images.resolve())).hexdigest()[:8]
    else:
        records, name = sample_records(out / "samples"), "samples"
    words = os.environ.get("WORDS") or ("people at work" if images else "space flight")

    with (
        progress_bars() as progress,
        tgir.Index.open_or_create(out / f"{name}.tgir", progress=progress) as index,
    ):
        for failure in index.add(records).failed:
            print(failure.reason, file=sys.stderr)
        hits = index.search(text=words, k=6)
        if not hits:
            raise tgir.InputError("No picture could be read. Name another folder.")
        results_sheet(index, hits, text=words).save(out / "words.png")
        similar = index.search(id=hits[0].id, k=11)
        results_sheet(index, similar, id=hits[0].id).save(out / "similar.png")

    print(f"Best for {words!r}: {', '.join(hit.id for hit in hits[:3])}")
    print(f"Contact sheets: {out / 'words.png'} and {out / 'similar.png'}")
    print(f"Search it yourself: {Path(sys.executable).parent}/tgir search {index.path} --text ...")


if __name__ == "__main__":
    try:
        demo(Path(sys.argv[1]), Path(sys.argv[2]).expanduser() if any(sys.argv[2:]) else None)
    except tgir.Error as error:
        sys.exit(f"Error: {error}")
