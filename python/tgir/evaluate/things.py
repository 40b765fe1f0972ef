"""A set's labelled things, and the measures of a search for one of them by its name."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tgir.errors import InputError
from tgir.evaluate.datasets import BenchmarkQuery
from tgir.evaluate.retrieval import average_precision
from tgir.index import Hit
from tgir.pictures.boxes import Box, as_box

THINGS = "things.jsonl"
"""The file that lists what each picture of a set shows."""
LEAST_SHARE = 0.002
"""The share of a picture that a thing must fill to be shown. A smaller speck is not judged."""
SMALL_SHARE = 0.02
"""A thing is small in a picture of which it fills less than this."""
FEWEST_PICTURES = 5
"""How many pictures must show a thing for a measure of it to count."""


@dataclass(frozen=True)
class Thing:
    """Where one kind of thing is found in a set.

    Attributes:
        shares: The share of each picture that it fills, by id. Pictures without it are left out.
        boxes: Its boxes in each of those pictures, in pixels.
    """

    shares: Mapping[str, float]
    boxes: Mapping[str, Sequence[Box]]

    def shown_in(self, under: float = float("inf")) -> frozenset[str]:
        """Return the pictures in which it is more than a speck, and fills less than `under`."""
        return frozenset(id for id, share in self.shares.items() if LEAST_SHARE <= share < under)

    def measures(self, hits: Sequence[Hit]) -> dict[str, float | list[bool]]:
        """Judge a ranking of the whole set, as docs/results/evaluation.md describes."""
        found: dict[str, float | list[bool]] = {}
        for name, relevant in ("mAP", self.shown_in()), ("mAP_small", self.shown_in(SMALL_SHARE)):
            if len(relevant) >= FEWEST_PICTURES:
                query = BenchmarkQuery("", relevant, junk=frozenset(self.shares) - relevant)
                found[name] = average_precision([hit.id for hit in hits], query)
        right = (hit for hit in hits[:10] if hit.id in self.shown_in() and self.boxes[hit.id])
        return found | {"placed": [_is_centred_in(hit.box, self.boxes[hit.id]) for hit in right]}


def read_things(path: Path, prefix: str) -> dict[str, Thing]:
    """Read what each picture shows, and return each thing that enough of them do, by its name."""
    shares, boxes = dict[str, dict[str, float]](), dict[str, dict[str, list[Box]]]()
    try:
        for row in map(json.loads, filter(str.strip, path.read_text("utf-8-sig").splitlines())):
            for name, own in row["things"].items():
                id = prefix + row["image"]
                shares.setdefault(name, {})[id] = float(own["share"])
                boxes.setdefault(name, {})[id] = list(map(as_box, own.get("boxes", ())))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        example = (
            '{"image": "a.jpg", "things": {"car": {"share": 0.02, "boxes": [[0, 9, 40, 30]]}}}'
        )
        raise InputError(f"Cannot read {path}, whose lines must be like {example}.") from error
    things = {name: Thing(shares[name], boxes[name]) for name in sorted(shares)}
    return {name: own for name, own in things.items() if len(own.shown_in()) >= FEWEST_PICTURES}


def _is_centred_in(box: Box | None, others: Sequence[Box]) -> bool:
    if box is None:
        return False
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in others)
