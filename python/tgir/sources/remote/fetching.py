"""Fetching remote originals, and only those that have changed."""

import hashlib
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tgir.errors import ImageError
from tgir.pictures.boxes import WHOLE, Box
from tgir.sources.iiif.image import IiifImage
from tgir.sources.remote import objects
from tgir.sources.remote.address import Address
from tgir.sources.remote.stamps import Findings, version_in
from tgir.sources.remote.visit import RemoteError, Visit
from tgir.sources.source import Source

if TYPE_CHECKING:
    from tgir.sources.iiif.image_api import Rendition
    from tgir.sources.remote.web import Answer


@dataclass(frozen=True)
class Fetched:
    """A source with its present stamp and fingerprint, and its content if that has been fetched."""

    source: Source
    content: "objects.Copy | Rendition | None" = None


class Fetcher:
    """One pass's, which threads share. Its methods raise ImageError."""

    def __init__(self, visit: Visit, enough: int | None) -> None:
        self._visit, self._enough, self._turn = visit, enough, threading.Lock()
        self._copies = lru_cache(maxsize=4)(objects.Copy)  # the pages of one file come in a row

    def look(self, source: Source, known: Source | None) -> Fetched:
        """`known` is what was stored of it. If it is still that, nothing is downloaded."""
        known = known or source
        with _named(source):
            if source.iiif:
                return self._look_at_canvas(source, source.iiif, known)
            assert isinstance(source.root, Address)
            stamp = None if source.fingerprint else source.stamp  # else it is not from a listing
            if not stamp:
                with self._asking(source):
                    stamp = objects.current_stamp(source.root, str(source.path))
            source = replace(source, stamp=stamp)
            if is_unchanged(source, known):
                # What was found in its headers still holds, even if this run has not looked.
                stamp = stamp if Findings.in_stamp(stamp) else known.stamp
                return Fetched(replace(source, stamp=stamp, fingerprint=known.fingerprint))
            copy = self._copy(source)
            return Fetched(replace(source, fingerprint=copy.fetch()), copy)

    def with_content(self, source: Source, focus: Box = WHOLE) -> Fetched:
        """Of a canvas, only `focus` is sure to be fetched. It is in normalised coordinates."""
        with _named(source):
            if source.iiif:
                from tgir.sources.iiif.image_api import fetch_image  # it needs the extra

                return Fetched(source, fetch_image(source.iiif, self._visit, self._enough, focus))
            return Fetched(source, self._copy(source)) if source.stamp else self.look(source, None)

    def _copy(self, source: Source) -> objects.Copy:
        with self._turn:
            copy = self._copies(source.root, str(source.path), source.stamp)
        with self._asking(source):
            copy.fetch()
        return copy

    @contextmanager
    def _asking(self, source: Source) -> Iterator[None]:
        """The store's client does its own retries."""
        self._visit.wait()
        self._visit.tries_for(source.root)
        try:
            yield
        except RemoteError as error:
            self._visit.note(source.root, has_answered=not error.may_pass)
            raise
        self._visit.note(source.root, has_answered=True)

    def _look_at_canvas(self, source: Source, image: IiifImage, known: Source) -> Fetched:
        from tgir.sources.iiif.image_api import fetch_image, revalidate  # they need the extra

        at_hand = {}
        if is_unchanged(source, known):
            same, was = replace(source, fingerprint=known.fingerprint), _unpacked(known.stamp)
            if not was["validators"] or time.time() < was["until"]:
                return Fetched(replace(same, stamp=known.stamp))
            url = was["url"] or image.plain
            if answer := revalidate(image, url, was["validators"], self._visit):
                if answer.content is None or _fingerprint(image, answer) == known.fingerprint:
                    return Fetched(replace(same, stamp=_stamp(image, url, answer)))
                at_hand[url] = answer
        sent = fetch_image(image, self._visit, self._enough, at_hand=at_hand)
        stamp, fingerprint = (
            _stamp(image, sent.asked, sent.answer),
            _fingerprint(image, sent.answer),
        )
        return Fetched(replace(source, stamp=stamp, fingerprint=fingerprint), sent)


def is_unchanged(source: Source, known: Source) -> bool:
    """Tell from its listing or manifest alone, with no request, whether it is still `known`."""
    if not (known.stamp and known.fingerprint):
        return False
    if source.iiif:
        return _unpacked(known.stamp).get("of") == _version(source.iiif)
    return source.file == known.file and version_in(source.stamp) == version_in(known.stamp)


def _stamp(image: IiifImage, url: str, answer: "Answer") -> str:
    """What the manifest said, and how to ask the server whether the picture is still the same."""
    said = {
        "of": _version(image),
        "url": None if url == image.plain else url,
        "validators": answer.validators,
        "until": answer.fresh_seconds and int(time.time()) + answer.fresh_seconds,
    }
    return json.dumps(said, separators=(",", ":"))


def _unpacked(stamp: str | None) -> dict[str, Any]:
    try:
        said = json.loads(stamp or "")
        return {name: said[name] for name in ("of", "url", "validators", "until")}
    except (ValueError, KeyError, TypeError):  # it was another kind of source
        return {}


def _version(image: IiifImage) -> str:
    return f"{image.digest} {image.stated_size}"


def _fingerprint(image: IiifImage, answer: "Answer") -> str:
    digest = hashlib.sha256(answer.content or b"")
    digest.update(b"" if image.is_whole else f"{image.region}/{image.rotation}".encode())
    return digest.hexdigest()


@contextmanager
def _named(source: Source) -> Iterator[None]:
    try:
        yield
    except RemoteError as error:
        raise ImageError(f"Cannot read {source}: {error}.") from None
