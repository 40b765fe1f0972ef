"""Trials whose queries are made from the pictures themselves, with one right answer each."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import cycle, permutations
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from PIL import Image

from tgir.errors import InputError, explain
from tgir.evaluate.alterations import ALTERATIONS, on_a_wall, resaved
from tgir.evaluate.datasets import detect_layout, pictures_in, read_retrieval_set
from tgir.evaluate.pointing import read_phrases
from tgir.evaluate.retrieval import index_all
from tgir.index import Hit, Index
from tgir.pictures.boxes import Box
from tgir.progress import Progress, ProgressCallback, silent
from tgir.sources.folders import read_collection
from tgir.sources.record import Record

CROP_SIDE, LEAST_OVERLAP = 0.1**0.5, 0.3
PAIR_HEIGHT = 448

T = TypeVar("T")
Outcomes = Iterator[Mapping[str, float]]


class Trial(StrEnum):
    CROPS = "crops"
    COPIES = "copies"
    PAIRS = "pairs"
    TEXT = "text"
    VERDICTS = "verdicts"
    PHRASES = "phrases"
    WITHOUT = "without"


@dataclass(frozen=True)
class TrialSet:
    trial: Trial
    gallery: list[Record]
    """Without captions."""
    words: dict[str, list[str]]
    """For each picture that gives queries, its phrases or its captions."""
    groups: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The others that show the same as each, if the set says."""
    phrases: Mapping[str, bool] = field(default_factory=dict)
    """Whether the collection shows each."""


def read_trial_set(
    trial: Trial,
    folder: Path,
    others: Sequence[Path] = (),
    captions: Path | None = None,
    phrases: Path | None = None,
) -> TrialSet:
    """The pictures in `others` only distract. Ids start with their folder's name."""

    def records(place: Path, table: Path | None = None) -> list[Record]:
        prefix = f"{place.resolve().name}/"
        return list(read_collection(pictures_in(place), table, prefix=prefix))

    if trial is Trial.PAIRS:
        boxed = read_phrases(folder)
        own = [Record(f"{path.parent.name}/{path.name}", path) for path in boxed]
        named = zip(own, boxed.values(), strict=True)
        words = {record.id: [phrase.phrase for phrase in group] for record, group in named}
    else:
        own = records(folder, captions)
        words = {record.id: (record.caption or "").splitlines() for record in own}
    if trial is Trial.TEXT and not any(words.values()):
        raise InputError("The trial 'text' searches for captions. Name them with --captions.")
    gallery = [replace(record, caption="", metadata={}) for record in own]
    gallery += [record for other in others for record in records(other)]
    if (trial in (Trial.PHRASES, Trial.WITHOUT)) != bool(phrases):
        raise InputError("The trials 'phrases' and 'without', and no others, take --phrases.")
    groups = {}
    if trial is Trial.VERDICTS:
        with suppress(InputError):  # with no ground truth, each picture is its own group
            prefix = f"{folder.resolve().name}/"
            for query in read_retrieval_set(folder, detect_layout(folder)).queries:
                members = frozenset(prefix + n for n in query.relevant | query.junk | {query.id})
                groups.update(dict.fromkeys(members, members))
    return TrialSet(trial, gallery, words, groups, _read_phrases(phrases) if phrases else {})


def _read_phrases(path: Path) -> dict[str, bool]:
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {explain(error)}.") from error
    if wrong := [line for line in lines if line and not (line[0] in "+-#" and line[1:])]:
        raise InputError(f"Start each line of {path} with + or -, unlike {wrong[0]!r:.80}.")
    return {line[1:].strip(): line[0] == "+" for line in lines if line and line[0] != "#"}


def run_trial(
    index: Index,
    data: TrialSet,
    *,
    queries: int | None = None,
    seed: int = 0,
    rerank: bool = True,
    progress: ProgressCallback = silent,
) -> dict[str, float]:
    """Percentages of success, over a random sample of at most `queries`."""
    index_all(index, data.gallery)
    runner = _Runner(index, data, queries, random.Random(seed), rerank, progress)
    outcomes: Outcomes = getattr(runner, data.trial)()
    results, count = defaultdict(list), 0
    for outcome in outcomes:
        count += 1
        for name, success in outcome.items():
            results[name].append(success)
    if not count:
        raise InputError(
            f"The set gives the trial {data.trial.value!r} no query. Use a larger one."
        )
    scores = {name: 100 * fmean(successes) for name, successes in results.items()}
    return {"images": len(data.gallery), "queries": count, **scores}


@dataclass(frozen=True)
class _Runner:
    index: Index
    data: TrialSet
    most: int | None
    rng: random.Random
    rerank: bool
    progress: ProgressCallback

    def crops(self) -> Outcomes:
        for source in self._sample(list(self.data.words)):
            crop, box = self._cropped(self.index.picture(source).image, CROP_SIDE)
            hit = self._first(image=crop, box=(0, 0, *crop.size))
            is_placed = hit.box is not None and overlap(hit.box, box) >= LEAST_OVERLAP
            yield {"first": hit.id == source, "first_and_placed": hit.id == source and is_placed}

    def copies(self) -> Outcomes:
        for source, name in zip(self._sample(list(self.data.words)), cycle(ALTERATIONS)):
            copy = resaved(ALTERATIONS[name](self.index.picture(source).image))
            is_first = self._first(image=copy).id == source
            yield {"first": is_first, name: is_first}

    def pairs(self) -> Outcomes:
        words, ids = self.data.words, list(self.data.words)
        for source in self._sample(ids):
            other = self.rng.choice(ids)
            theirs = {stem for phrase in words[other] for stem in _stems(phrase)}
            only = [p for p in words[source] if theirs.isdisjoint(_stems(p)[-1:])]
            if only and other != source:
                phrase = self.rng.choice(only)
                pair = [self.index.picture(id).image for id in self.rng.sample([source, other], 2)]
                both = _side_by_side(pair)
                yield {
                    "first": self._first(image=both, text=phrase).id == source,
                    "picture_only": self._first(image=both).id == source,
                    "phrase_only": self.index.search(text=phrase, k=1)[0].id == source,
                }

    def text(self) -> Outcomes:
        captions = [(id, line) for id, lines in self.data.words.items() for line in lines]
        for source, caption in self._sample(captions):
            found = [hit.id for hit in self.index.search(text=caption, k=10)]
            yield {"recall_at_1": source in found[:1], "recall_at_10": source in found}

    def verdicts(self) -> Outcomes:
        kinds = cycle(["altered", "cropped", "on_a_wall"])
        for source, kind in zip(self._sample(list(self.data.words)), kinds, strict=False):
            image = self.index.picture(source).image
            if kind == "altered":
                image = self.rng.choice(list(ALTERATIONS.values()))(image)
            elif kind == "cropped":
                image, _ = self._cropped(image, self.rng.uniform(CROP_SIDE, 0.8))
            else:
                image = on_a_wall(image, self.rng)
            sure = {hit.id for hit in self.index.holds(resaved(image)).hits}
            others = sure - {source} - self.data.groups.get(source, frozenset())
            yield {
                "source_sure": source in sure,
                kind: source in sure,
                "stranger_sure": bool(others),
            }

    def phrases(self) -> Outcomes:
        for phrase, is_shown in self._sample(list(self.data.phrases.items())):
            if is_shown:
                yield {"shown_found": self.index.search(text=phrase, k=1)[0].match != "weak"}
            else:
                yield {"absent_weak": not self.index.search(text=phrase, at_least="likely")}

    def without(self) -> Outcomes:
        """Each pair of things of which the first brings up the second, but can be had alone."""
        captions = {name: set(_stems(" ".join(own))) for name, own in self.data.words.items()}
        naming = {
            thing: {name for name, own in captions.items() if own.issuperset(_stems(thing))}
            for thing in self.data.phrases
        }

        def first_ten(text: str, without: str | None = None) -> set[str]:
            return {hit.id for hit in self.index.search(text=text, without=without)}

        plain = {thing: first_ten(thing) for thing in naming}
        pairs = [
            (ours, theirs)
            for ours, theirs in permutations(naming, 2)
            if len(plain[ours] & naming[theirs]) >= 3 and len(naming[ours] - naming[theirs]) >= 10
        ]
        for ours, theirs in self._sample(pairs):
            ways = {"plain": plain[ours], "typed": first_ten(f"{ours} without {theirs}")}
            yield {
                f"{way}_{kind}": len(hits & naming[thing]) / 10
                for way, hits in (ways | {"excluded": first_ten(ours, theirs)}).items()
                for kind, thing in (("unwanted", theirs), ("wanted", ours))
            }

    def _cropped(self, image: Image.Image, side: float) -> tuple[Image.Image, Box]:
        width, height = (max(1, round(side * length)) for length in image.size)
        x, y = self.rng.randint(0, image.width - width), self.rng.randint(0, image.height - height)
        return image.crop(box := (x, y, x + width, y + height)), box

    def _sample(self, every: list[T]) -> Iterator[T]:
        chosen = self.rng.sample(every, min(len(every), self.most or len(every)))
        for done, one in enumerate(chosen, 1):
            yield one
            self.progress(Progress("Searching", done, len(chosen), "queries"))

    def _first(
        self, image: Image.Image | bytes, box: Box | None = None, text: str | None = None
    ) -> Hit:
        return self.index.search(image=image, box=box, text=text, k=1, rerank=self.rerank)[0]


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""

    def area(x0: float, y0: float, x1: float, y1: float) -> float:
        return max(0, x1 - x0) * max(0, y1 - y0)

    common = area(*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:]))
    return common / (area(*first) + area(*second) - common)


def _stems(phrase: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"\w+", phrase.lower())]


def _side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    height = min(PAIR_HEIGHT, *(image.height for image in images))
    left, right = (i.resize((max(1, i.width * height // i.height), height)) for i in images)
    both = Image.new("RGB", (left.width + right.width, height))
    both.paste(left)
    both.paste(right, (left.width, 0))
    return both
