"""Reads what a known-item trial needs: its pictures, and the words and labels of its queries."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from tgir.errors import InputError, explain
from tgir.evaluate.datasets import detect_layout, pictures_in, read_retrieval_set
from tgir.evaluate.pointing import read_phrases
from tgir.evaluate.requests import LabelledRequest, read_requests
from tgir.evaluate.things import THINGS, Thing, read_things
from tgir.sources.folders import read_collection
from tgir.sources.record import Record

Labels = Mapping[str, bool]
"""Whether each picture shows a phrase, by id. A picture that is missing is not judged."""


class Trial(StrEnum):
    """A way of making queries from a collection's own pictures.

    Attributes:
        CROPS: Search for a random tenth of each picture.
        COPIES: Search for a grey, sepia, faded, mirrored, sideways or negative copy of each.
        PAIRS: Search with two pictures side by side, and a phrase that picks out one of them.
        TEXT: Search for each caption, among pictures that were indexed without captions.
        VERDICTS: Ask whether an altered copy, a crop or a snapshot of each picture is held.
        PHRASES: Check the verdicts on phrases that the collection does and does not show, and
            on each of their first ten hits if the pictures are labelled.
        THINGS: Search for the name of each thing in things.jsonl, and judge ranking and boxes.
        WITHOUT: Search for one thing without another, and judge the hits by their captions.
        REQUESTS: Search the catalogued pictures for readers' requests, and judge each by its rules.
    """

    CROPS = "crops"
    COPIES = "copies"
    PAIRS = "pairs"
    TEXT = "text"
    VERDICTS = "verdicts"
    PHRASES = "phrases"
    THINGS = "things"
    WITHOUT = "without"
    REQUESTS = "requests"


@dataclass(frozen=True)
class TrialSet:
    """The pictures of a trial, and what its queries are made from.

    Attributes:
        trial: The kind of trial.
        gallery: The records to index, with any distractors. Only `REQUESTS` keeps their captions.
        words: The phrases or the lines of the caption of each picture that gives queries, by id.
        groups: For each id, the ids of all pictures of the same scene, if the set has ground truth.
        phrases: For each phrase that is to be searched for, whether the collection shows it.
        labels: For the phrases whose hits can be judged, which pictures show them.
        requests: The requests that `REQUESTS` makes, with the rules for their answers.
        things: The things that `THINGS` searches for, by name.
    """

    trial: Trial
    gallery: Sequence[Record]
    words: dict[str, list[str]]
    groups: Mapping[str, frozenset[str]] = field(default_factory=dict)
    phrases: Mapping[str, bool] = field(default_factory=dict)
    labels: Mapping[str, Labels] = field(default_factory=dict)
    requests: Sequence[LabelledRequest] = ()
    things: Mapping[str, Thing] = field(default_factory=dict)


def read_trial_set(
    trial: Trial,
    folder: Path,
    others: Sequence[Path] = (),
    captions: Path | None = None,
    phrases: Path | None = None,
    *,
    requests: Path | None = None,
    caption_column: str | None = None,
) -> TrialSet:
    """List the pictures of a trial, and read the words that it needs.

    Args:
        trial: The kind of trial.
        folder: The pictures that queries are made from. `PAIRS` needs a set for the pointing game.
        others: Folders of pictures that only distract.
        captions: A catalogue of `folder`, which `TEXT` and `WITHOUT` need. For `PHRASES`, a
            picture shows a phrase if its caption has the words.
        phrases: For `PHRASES` and `WITHOUT`, a file with a phrase on each line, after a + if the
            collection shows it, or a - if it does not. A line may go on with "| ids that show it
            | ids that do not". `PHRASES` needs no such file if `folder` has a things.jsonl.
        requests: For `REQUESTS`, a TOML file of requests and the rules for their answers.
        caption_column: For `REQUESTS`, the catalogue's column of captions. By default, it is
            guessed.

    Returns:
        The set, for `run_trial`. Each picture's id starts with its folder's name, except in
        `REQUESTS`, whose rules name records as the archive's own index does.

    Raises:
        InputError: A file cannot be read, or one that is given does not suit the trial.
    """

    def records(place: Path, table: Path | None = None) -> list[Record]:
        prefix = f"{place.resolve().name}/"
        return list(read_collection(pictures_in(place), table, prefix=prefix))

    if (trial is Trial.REQUESTS) != bool(requests):
        raise InputError("The trial 'requests', and no other, takes --requests.")
    if requests:
        if others or phrases:
            raise InputError("The trial 'requests' takes no --with or --phrases.")
        # The collection is kept whole, as it tells the index which column holds the dates.
        held = read_collection(pictures_in(folder), captions, caption_columns=caption_column or ())
        return TrialSet(trial, held, words={}, requests=read_requests(requests, held))
    if caption_column:
        raise InputError("Of the trials, only 'requests' takes --caption-column.")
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
    is_labelled = trial is Trial.PHRASES and (folder / THINGS).is_file()
    if (trial is Trial.THINGS or is_labelled) and not phrases:
        things = read_things(folder / THINGS, prefix=f"{folder.resolve().name}/")
        shown = {name: _labels_of(thing, own) for name, thing in things.items()}
        all_shown = dict.fromkeys(things, True)
        return TrialSet(trial, gallery, words, phrases=all_shown, labels=shown, things=things)
    if (trial in (Trial.PHRASES, Trial.WITHOUT)) != bool(phrases):
        raise InputError("The trials 'phrases' and 'without', and no others, take --phrases.")
    groups = {}
    if trial is Trial.VERDICTS:
        with suppress(InputError):  # With no ground truth, each picture is a group of its own.
            prefix = f"{folder.resolve().name}/"
            for query in read_retrieval_set(folder, detect_layout(folder)).queries:
                members = frozenset(prefix + n for n in query.relevant | query.junk | {query.id})
                groups.update(dict.fromkeys(members, members))
    is_shown, labels = _read_signed_phrases(phrases) if phrases else ({}, {})
    if unknown := {id for own in labels.values() for id in own} - {each.id for each in gallery}:
        raise InputError(f"{phrases} labels {min(unknown)!r}, which is no picture of the set.")
    if captions:
        labels = labels_from_captions(words, [p for p in is_shown if is_shown[p]]) | labels
    return TrialSet(trial, gallery, words=words, groups=groups, phrases=is_shown, labels=labels)


def _labels_of(thing: Thing, pictures: Iterable[Record]) -> Labels:
    """Label each picture by whether it shows a thing. One that has only a speck is left out."""
    shown = thing.shown_in()
    return {p.id: p.id in shown for p in pictures if p.id in shown or p.id not in thing.shares}


def labels_from_captions(
    captions: Mapping[str, list[str]], phrases: Iterable[str]
) -> dict[str, Labels]:
    """Take a picture to show each phrase whose words are all in the lines of its caption."""
    held = {id: set(stems(" ".join(lines))) for id, lines in captions.items()}
    return {p: {id: own.issuperset(stems(p)) for id, own in held.items()} for p in phrases}


def _read_signed_phrases(path: Path) -> tuple[dict[str, bool], dict[str, Labels]]:
    """Read lines of "+ phrase" and "- phrase". Return which have a plus, and any labels."""
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {explain(error)}.") from error
    if wrong := [line for line in lines if line and not (line[0] in "+-#" and line[1:])]:
        raise InputError(f"Start each line of {path} with + or -, unlike {wrong[0]!r:.80}.")
    is_shown, labels = {}, dict[str, Labels]()
    for line in (line for line in lines if line and line[0] != "#"):
        phrase, *lists = map(str.strip, line[1:].split("|"))
        is_shown[phrase] = line[0] == "+"
        if lists:
            signed = zip(lists, (True, False), strict=False)
            listed = ((id.strip(), shows) for ids, shows in signed for id in ids.split(", "))
            labels[phrase] = {id: shows for id, shows in listed if id}
    return is_shown, labels


def stems(phrase: str) -> list[str]:
    """Return a phrase's words in lower case, each without a final s."""
    return [word.removesuffix("s") for word in re.findall(r"\w+", phrase.lower())]
