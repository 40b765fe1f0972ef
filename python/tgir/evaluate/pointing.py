"""The pointing game: does a phrase's heatmap peak inside one of its boxes?"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tgir.errors import InputError, explain
from tgir.io.images import Box
from tgir.localise.localiser import Localiser
from tgir.progress import Progress, ProgressCallback, silent


class Phrase(BaseModel):
    image: str
    phrase: str
    boxes: list[Box]

    def contains(self, x: float, y: float) -> bool:
        return any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in self.boxes)


def read_phrases(folder: Path) -> dict[Path, list[Phrase]]:
    """Each picture's phrases. `NAME_phrases.jsonl` speaks of the pictures in the folder `NAME`."""
    phrases = defaultdict(list)
    for path in sorted(folder.glob("*_phrases.jsonl")):
        pictures = folder / path.name.removesuffix("_phrases.jsonl")
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            try:
                if line.strip():
                    phrase = Phrase.model_validate_json(line)
                    phrases[pictures / phrase.image].append(phrase)
            except ValidationError as error:
                raise InputError(f"Correct line {number} of {path}: {explain(error)}.") from error
    if not phrases:
        raise InputError(f"{folder} has no phrases. The pointing game needs NAME_phrases.jsonl.")
    return dict(phrases)


def pointing_game(
    localiser: Localiser,
    phrases: Mapping[Path, Sequence[Phrase]],
    progress: ProgressCallback = silent,
) -> dict[str, float]:
    """The share of hits, beside the share that pointing at the picture's centre would get."""
    hits = centre_hits = 0
    for done, (image, group) in enumerate(phrases.items(), 1):
        heatmaps = localiser.locate_many(image, [phrase.phrase for phrase in group])
        for phrase, heatmap in zip(group, heatmaps, strict=True):
            hits += phrase.contains(*heatmap.peak)
            centre_hits += phrase.contains(heatmap.size[0] / 2, heatmap.size[1] / 2)
        progress(Progress("Pointing", done, len(phrases)))
    total = sum(map(len, phrases.values()))
    return {
        "images": len(phrases),
        "phrases": total,
        "pointing": 100 * hits / total,
        "centre": 100 * centre_hits / total,
    }
