"""Fits the linear probe that tells names, dates and events from what a picture can show.

Run it as `python -m tgir_export.showable`. The words and phrases in showable.txt go in, and ridge
regression on their embeddings gives tgir/search/showable.json. They are only examples, from
which the probe generalises. That file also gets the mean embedding of the list of `things`.
"""

import json
import random
import re
from pathlib import Path

import numpy as np

from tgir.localise.text import TextEncoder
from tgir.models.library import ModelLibrary
from tgir.runtimes import Network, select_runtime
from tgir.search.showable import CALIBRATION
from tgir.search.text.lexicon import is_very_common

MODEL = "siglip2-base-patch16-256"
RIDGE = 0.5
MIXED_EXAMPLES = 200
JOINTS = {
    "english": ["{} in {}", "{} {}", "{} at {}", "{} and {}", "a photo of {} near {}"],
    "german": ["{} in {}", "{} {}", "{} bei {}", "{} mit {}"],
}


def read_lists() -> dict[str, list[str]]:
    """Return the words and phrases under each heading of showable.txt."""
    text = Path(__file__).with_suffix(".txt").read_text("utf-8")
    _, *pieces = re.split(r"^\[(\w+)\]$", text, flags=re.MULTILINE)
    return {
        heading: [each.strip() for each in re.split("[,\n]", body) if each.strip()]
        for heading, body in zip(pieces[::2], pieces[1::2], strict=True)
    }


def examples(lists: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """Return texts that a picture can show, and texts with a name, a date or an event in them."""
    lists = lists | {"english": lists["things"] + lists["english"]}
    things = [each for language in (*JOINTS, "others") for each in lists[language]]
    names = [each for kind in ("people", "places", "bodies", "events") for each in lists[kind]]
    # One name among other words must be enough, and joining two things must not make one.
    rng, mixed, joined = random.Random(0), [], []
    for language in rng.choices(list(JOINTS), [3, 1], k=MIXED_EXAMPLES):
        joint, own = rng.choice(JOINTS[language]), lists[language]
        mixed.append(joint.format(*rng.sample([rng.choice(own), rng.choice(names)], 2)))
        joined.append(joint.format(*rng.sample(own, 2)))
    return things + joined[::2], names + lists["dates"] + lists["nonsense"] + mixed


def calibrate() -> None:
    """Fit the probe on the examples, and overwrite tgir's own file of it."""
    encoder = TextEncoder(Network(ModelLibrary().model(MODEL), select_runtime("cpu")))
    things, names = examples(lists := read_lists())
    rows = encoder.encode(things + names).astype(np.float64)
    labels, centred = np.repeat([-1, 1], [len(things), len(names)]), rows - rows.mean(0)
    gram = centred.T @ centred + RIDGE * np.eye(rows.shape[1])
    slopes = np.linalg.solve(gram, centred.T @ labels).round(3)
    probe = {"offset": round(labels.mean() - rows.mean(0) @ slopes, 3), "slopes": slopes.tolist()}
    # A search passes over the commonest words to save time, and so has to know these.
    probe["common"] = sorted(filter(is_very_common, names))
    probe["things"] = rows[: len(lists["things"])].mean(0).round(4).tolist()
    CALIBRATION.write_text(json.dumps({encoder.revision: probe}, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    calibrate()
