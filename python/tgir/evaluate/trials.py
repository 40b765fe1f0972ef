"""Known-item trials, whose queries are made from a collection's own pictures.

A folder of pictures goes in, and needs no labels: a query is a crop, an altered copy or a caption
of one picture, so that picture is the right answer. Percentages of success come out.
The trials of phrases and of requests take their queries from a file instead.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, permutations
from statistics import fmean
from typing import TypeVar

from PIL import Image

from tgir.errors import InputError
from tgir.evaluate.alterations import ALTERATIONS, on_a_wall, resaved
from tgir.evaluate.requests import JUDGED_HITS
from tgir.evaluate.retrieval import index_all
from tgir.evaluate.trial_sets import Trial, TrialSet, labels_from_captions, stems
from tgir.index import Hit, Index
from tgir.pictures.boxes import Box, overlap
from tgir.progress import Progress, ProgressCallback, silent

CROP_SIDE = 0.1**0.5
"""A crop's side as a share of its picture's, so that it has a tenth of the area."""
LEAST_OVERLAP = 0.3
"""The intersection over union at which a hit's box counts as being in the right place."""
PAIR_HEIGHT = 448

T = TypeVar("T")
Successes = Iterator[Mapping[str, float | list[bool]]]
"""The results of a trial: each query's success, from 0 to 1, on the measures that apply to it.

A measure of hits has a list instead, with the success of each hit that it counts.
"""


def run_trial(
    index: Index,
    data: TrialSet,
    *,
    queries: int | None = None,
    seed: int = 0,
    rerank: bool = True,
    progress: ProgressCallback = silent,
    on_failure: Callable[[str, str], None] = lambda request, fault: None,
) -> dict[str, float]:
    """Index a trial's pictures, make its queries, and measure how many succeed.

    Args:
        index: An index for this set alone. Any of the set's pictures that it lacks are added.
        data: The trial and its pictures, from `read_trial_set`.
        queries: The most queries to make, as a random sample. By default, all are made.
        seed: The seed of the sample, and of the crops and alterations.
        rerank: Whether the searches by picture of `CROPS`, `COPIES` and `PAIRS` re-rank. The
            other trials refuse False: words are never re-ranked, and `holds` always verifies.
        progress: A function that is told of each query.
        on_failure: A function that is given the text of each request of `REQUESTS` that fails, and
            what is wrong with its answer.

    Returns:
        The counts of `images` and `queries`, and the percentage of success on each of the trial's
        measures, which docs/results/evaluation.md lists.

    Raises:
        InputError: A picture cannot be indexed, the index holds others, no query can be made, or
            the trial has no re-ranking to leave out.
    """
    if not rerank and data.trial not in (Trial.CROPS, Trial.COPIES, Trial.PAIRS):
        reason = "needs verification" if data.trial is Trial.VERDICTS else "never re-ranks"
        raise InputError(f"The trial '{data.trial}' {reason}. Leave out --no-rerank.")
    index_all(index, data.gallery)
    rng = random.Random(seed)
    runner = _TrialRunner(index, data, queries, rng, rerank, progress, on_failure)
    outcomes = list(getattr(runner, data.trial)())
    if not outcomes:
        raise InputError(f"The set gives the trial '{data.trial}' no query. Use a larger one.")
    successes: dict[str, list[float]] = {}
    for name, success in (measure for outcome in outcomes for measure in outcome.items()):
        successes.setdefault(name, []).extend(success if isinstance(success, list) else [success])
    # The measures of half A come after those of the whole, and those of half B last.
    names = sorted(successes, key=lambda name: (name.endswith("_B"), name.endswith("_A")))
    scores = {name: 100 * fmean(successes[name]) for name in names if successes[name]}
    return {"images": len(data.gallery), "queries": len(outcomes), **scores}


@dataclass(frozen=True)
class _TrialRunner:
    """Makes and judges at most `most` queries, with a method named after each kind of trial."""

    index: Index
    data: TrialSet
    most: int | None
    rng: random.Random
    rerank: bool
    progress: ProgressCallback
    on_failure: Callable[[str, str], None]

    def crops(self) -> Successes:
        """Search for random crops, and yield whether the source is first and rightly boxed."""
        for source in self._sample(list(self.data.words)):
            crop, box = self._cropped(self.index.picture(source).image, CROP_SIDE)
            hit = self._first(image=crop, box=(0, 0, *crop.size))
            is_placed = hit.box is not None and overlap(hit.box, box) >= LEAST_OVERLAP
            yield {"first": hit.id == source, "first_and_placed": hit.id == source and is_placed}

    def copies(self) -> Successes:
        """Search for copies with each alteration in turn, and yield whether the source is first."""
        for source, name in zip(self._sample(list(self.data.words)), cycle(ALTERATIONS)):
            copy = resaved(ALTERATIONS[name](self.index.picture(source).image))
            is_first = self._first(image=copy).id == source
            yield {"first": is_first, name: is_first}

    def pairs(self) -> Successes:
        """Search with two pictures side by side, and a phrase that fits only the source.

        Yields:
            Whether the source is first for picture and phrase together, and for each alone.
        """
        words, ids = self.data.words, list(self.data.words)
        for source in self._sample(ids):
            other = self.rng.choice(ids)
            # A phrase's last word is taken for its head noun, which the other picture must lack.
            in_other = {stem for phrase in words[other] for stem in stems(phrase)}
            telling = [p for p in words[source] if in_other.isdisjoint(stems(p)[-1:])]
            if telling and other != source:
                phrase = self.rng.choice(telling)
                pair = [self.index.picture(id).image for id in self.rng.sample([source, other], 2)]
                both = _side_by_side(pair)
                yield {
                    "first": self._first(image=both, text=phrase).id == source,
                    "picture_only": self._first(image=both).id == source,
                    "phrase_only": self.index.search(text=phrase, k=1)[0].id == source,
                }

    def text(self) -> Successes:
        """Search for captions, and yield whether their picture is first, and in the first ten."""
        captions = [(id, line) for id, lines in self.data.words.items() for line in lines]
        for source, caption in self._sample(captions):
            found = [hit.id for hit in self.index.search(text=caption, k=10)]
            yield {"recall_at_1": source in found[:1], "recall_at_10": source in found}

    def verdicts(self) -> Successes:
        """Ask if copies are held, and yield whether the source, or a wrong picture, is named."""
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

    def phrases(self) -> Successes:
        """Search for phrases, and yield whether just the shown ones get a hit above `weak`.

        Of the first ten hits that are labelled, `precision` counts the matches that show the
        phrase, and `recall` those that show it and are matches. The labelled phrases take turns in
        the halves `_A` and `_B`, so that settings can be chosen on one and tested on the other.
        """
        halves = dict(zip(self.data.labels, cycle("AB")))
        for phrase, is_shown in self._sample(list(self.data.phrases.items())):
            if not is_shown:
                yield {"absent_weak": not self.index.search(text=phrase, at_least="likely")}
                continue
            hits, labels = self.index.search(text=phrase, k=10), self.data.labels.get(phrase, {})
            judged = [(labels[hit.id], hit.match != "weak") for hit in hits if hit.id in labels]
            measures = {
                "hits_showing": [shows for shows, _ in judged],
                "precision": [shows for shows, is_match in judged if is_match],
                "recall": [is_match for shows, is_match in judged if shows],
            }
            if half := halves.get(phrase):
                measures |= {f"{name}_{half}": own for name, own in measures.items()}
            yield {"shown_found": hits[0].match != "weak", **measures}

    def things(self) -> Successes:
        """Search for each thing by its name, and yield the measures of the ranking and its boxes.

        The things take turns in the halves `_A` and `_B`, as phrases do.
        """
        halves = dict(zip(self.data.things, cycle("AB")))
        for name, thing in self._sample(list(self.data.things.items())):
            hits = self.index.search(text=name, using="picture", k=len(self.data.gallery))
            measures = thing.measures(hits)
            yield measures | {f"{key}_{halves[name]}": own for key, own in measures.items()}

    def without(self) -> Successes:
        """Search for one thing without another, and yield the share of ten hits that name each.

        A pair of things is used if a plain search for the first brings up the second, and enough
        captions name the first alone. It is searched for plainly, typed as "A without B", and with
        the argument `without`.
        """
        labels = labels_from_captions(self.data.words, self.data.phrases)
        naming = {thing: {id for id in own if own[id]} for thing, own in labels.items()}

        def first_ten(text: str, without: str | None = None) -> set[str]:
            return {hit.id for hit in self.index.search(text=text, without=without)}

        plain = {thing: first_ten(thing) for thing in naming}
        pairs = [
            (wanted, unwanted)
            for wanted, unwanted in permutations(naming, 2)
            if len(plain[wanted] & naming[unwanted]) >= 3
            and len(naming[wanted] - naming[unwanted]) >= 10
        ]
        for wanted, unwanted in self._sample(pairs):
            searches = {
                "plain": plain[wanted],
                "typed": first_ten(f"{wanted} without {unwanted}"),
                "excluded": first_ten(wanted, without=unwanted),
            }
            yield {
                f"{search}_{kind}": len(hits & naming[thing]) / 10
                for search, hits in searches.items()
                for kind, thing in (("unwanted", unwanted), ("wanted", wanted))
            }

    def requests(self) -> Successes:
        """Search for each request as it was typed, and yield whether its hits meet its rules."""
        for request in self._sample(list(self.data.requests)):
            fault: str | None
            try:
                fault = request.fault(self.index.search(text=request.text, k=JUDGED_HITS))
            except InputError as error:  # A reader whose request is refused has had no answer.
                fault = f"refused: {error}"
            if fault:
                self.on_failure(request.text, fault)
            of_kind = {f"passed_{request.kind}": not fault} if request.kind else {}
            yield {"passed": not fault, **of_kind}

    def _cropped(self, image: Image.Image, side: float) -> tuple[Image.Image, Box]:
        """Cut a crop at a random place, with `side` of each side. Return it and its box."""
        width, height = (max(1, round(side * length)) for length in image.size)
        x, y = self.rng.randint(0, image.width - width), self.rng.randint(0, image.height - height)
        return image.crop(box := (x, y, x + width, y + height)), box

    def _sample(self, every: list[T]) -> Iterator[T]:
        """Yield at most `most` of the items in random order, and report progress after each."""
        chosen = self.rng.sample(every, min(len(every), self.most or len(every)))
        for done, one in enumerate(chosen, 1):
            yield one
            self.progress(Progress("Searching", done, len(chosen), "queries"))

    def _first(
        self, image: Image.Image | bytes, box: Box | None = None, text: str | None = None
    ) -> Hit:
        """Search by picture, and return the best hit."""
        return self.index.search(image=image, box=box, text=text, k=1, rerank=self.rerank)[0]


def _side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    """Scale two pictures to one height, and join them from left to right."""
    height = min(PAIR_HEIGHT, *(image.height for image in images))
    left, right = (i.resize((max(1, i.width * height // i.height), height)) for i in images)
    both = Image.new("RGB", (left.width + right.width, height))
    both.paste(left)
    both.paste(right, (left.width, 0))
    return both
