"""Telling what a person said of a photograph from what a device said of its file.

A scanner, or a camera on a copy stand, puts the day of scanning and its operator's name into the
very tags where another camera puts the photograph's date and creator. Editing programs then copy
them to XMP and IPTC. So the tag alone says little, and the file is first judged to be a copy or
not. A wrong date is worse than none, so in doubt there is none.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tgir.sources.embedded_metadata.standards import Properties

FIRST_DIGITAL_YEAR = 1990
"""No scanner's or camera's clock wrote an earlier year, unless it had not been set."""

# What cameras, scanners and their programs write: data, paths, credits, or only words of this kind.
_MACHINE_TEXT = re.compile(
    r"[{<].*|\w+=.*|dcim[\\/].*|([a-z]:)?[\\/]\S*|\S+\.(jpe?g|tiff?|png|jp2|dng)|aperio .*"
    r"|(file )?(created|processed|written|generated|scanned|converted) (with|by|using) [^\n]{1,40}",
    re.DOTALL,
)
_MACHINE_WORDS = re.compile(
    "digital|still|camera|scanner|scan|scanned|pictures?|image|photo|document|untitled|default|exif"
    "|jpe?g|tiff?|dsc[fn]?|img|dav|cof|sdr|hdr|mde|rbt|ptr|oznor|lead|technologies|inc|corp|co|ltd|v"
    "|olympus|sony|konica|minolta|samsung|kodak|sanyo|canon|nikon|epson|fujifilm|pentax|casio|gopro"
)

# These name scanners, the cameras and programs that are made for copying, and IPTC's and EXIF's
# codes for a picture that was digitised from film or paper.
_COPYING_DEVICE = re.compile(
    r"scan|perfection|expression|\bgt-?\d|\bls-\d|lide\b|flextight|imacon|eversmart|\bfi-\d|noritsu"
    r"|frontier|\bsp-?\d{4}|fastfoto|\bff-\d|plustek|opticfilm|reflecta|microtek|mustek|umax|avision"
    r"|zeutschel|cruse|\bi2s\b|image access|bookeye|metis|better ?light|digital transitions|pakon"
    r"|phase one|\bix[gh]\b|silverfast|negative lab|negadoctor|filmlab|filmomat|cultural heritage"
    r"|capture one.* ch\b|twain|\bwia\b|(office|desk|laser)jet|\bmf[cp]\b|workforce|pixma|xerox"
    r"|bizhub|imagerunner|\bseries\b|epson|fujitsu|brother|hewlett|^hp$"
)
_COPIED_ORIGIN = re.compile(r"[12]|.*\b(negativefilm|positivefilm|print)")
_OPERATOR = re.compile(
    r"\b(scan(ner|ned|ning)?|digiti[sz]\w+|digitalis\w+|num[ée]ris\w+|operat[oe]u?r|technician"
    r"|imaging|reprogra\w+|picasa|photoshop|vuescan|silverfast)\b"
    r"|^(admin\w*|user|owner|unknown|default|camera owner.*)$|^\W*$"
)
_INSTITUTION = re.compile(r"librar|archi[ev]f?(es?|o|io)?\b|\bmuse[eéou]|bibliot|universit")
_OLD_YEAR = re.compile(r"\b(18[2-9]|19[0-8])\d(?!\d)")
_MOMENT = re.compile(
    r"(\d{4})(?:[:/-]?(0\d|1[0-2])(?:[:/-]?([0-3]\d))?)?"
    r"(?:[T ](\d\d:?\d\d[\d:.]*)(?:Z|[+-][\d:]+)?)?"
)
_UNSET_CLOCK = re.compile(r"0000.*|(1904|1970|1980)-01-01|1969-12-31")


class _Date(NamedTuple):
    """A date as a file has it."""

    text: str
    """A year, month or day in ISO 8601, or else the words that somebody typed."""
    year: int | None
    has_time: bool
    """Whether it has a time of day other than midnight or noon, as a clock's reading does."""


class Authorship:
    """A judge of who wrote the properties in one file.

    Args:
        standards: The file's properties, in the order in which they count.
        stem: The file's name without its suffix, which programs often put in as a title.
    """

    def __init__(self, standards: Sequence[Properties], stem: str) -> None:
        self._standards, self._stem = standards, stem
        self._device_words = _words(" ".join(self._all("device") + self._all("software")))

    def typed_text(self, name: str) -> str:
        """Return the first text of a property that a person wrote, or "" if there is none."""
        texts = (text for said in self._standards for text in said[name][:1])
        typed = (t for t in texts if not _is_machine_written(t, self._stem, self._device_words))
        return next(typed, "")

    def date(self) -> str:
        """Return the photograph's date: one that was typed, or else its own camera's, or ""."""
        if typed := self._typed_dates():
            return typed[0].text
        # A camera names itself. Without that, only a date that was set on its own is believed.
        stamps = [each.text for each in self._dates("digitised")]
        believed = (
            d for d in self._dates("created") if self._all("device") or d.text not in stamps
        )
        return "" if self._is_copy() else next((each.text for each in believed), "")

    def creators(self) -> list[str]:
        """Return the photograph's creators, leaving out whoever only scanned it."""
        if any(_OPERATOR.search(job.casefold()) for job in self._all("job")):
            return []
        by_device = [*self._all("artist"), *self._all("owner")]
        candidates = [said["creator"] for said in self._standards]
        if not self._is_copy():
            candidates += [artist.split(";") for artist in self._all("artist")]
        elif not (self._typed_dates() or self._captions()):
            # Nobody has described this copy, so a name that its device gave was only passed on.
            candidates = [[name for name in each if name not in by_device] for each in candidates]
        else:
            owners = self._all("owner")
            candidates = [[name for name in each if name not in owners] for each in candidates]
        people = ([name.strip() for name in each if self._is_a_name(name)] for each in candidates)
        return next(filter(None, people), [])

    def _is_copy(self) -> bool:
        """Tell whether the file is a scan or a copy-stand picture of an older photograph."""
        tools = (*self._all("device"), *self._all("software"))
        return (
            any(_COPYING_DEVICE.search(tool.casefold()) for tool in tools)
            or any(_COPIED_ORIGIN.fullmatch(origin.casefold()) for origin in self._all("origin"))
            or self._all("channels") == ["1"]  # A camera's own picture has three, even if grey.
            or any(map(_OLD_YEAR.search, self._captions()))
            or any(_OLD_YEAR.search(each.text) for each in self._dates("created"))
        )

    def _typed_dates(self) -> list[_Date]:
        """Return the dates of creation that no clock gave, and no program copied from a clock's."""
        created, digitised = self._dates("created"), self._dates("digitised")
        clocks = [*digitised, *self._dates("modified"), *(d for d in created if d.has_time)]
        scanned_in = min((each.year for each in digitised if each.year), default=0)

        def is_typed(date: _Date) -> bool:
            if date.year is None or date.year < max(FIRST_DIGITAL_YEAR, scanned_in - 1):
                return True
            return all(date.text != clock.text for clock in clocks)

        return list(filter(is_typed, created))

    def _dates(self, name: str) -> list[_Date]:
        return [date for text in self._all(name) if (date := _date_in(text))]

    def _captions(self) -> list[str]:
        names = "description", "headline", "title", "comment"
        return list(filter(None, map(self.typed_text, names)))

    def _is_a_name(self, text: str) -> bool:
        """Tell a person's or firm's name from that of a device, a program, a job or an archive."""
        is_a_device = _words(text) <= self._device_words
        # Digitising standards put the institution that made the scan into TIFF's Artist.
        is_its_keeper = text in self._all("artist") and _INSTITUTION.search(text.casefold())
        return not (is_a_device or is_its_keeper or _OPERATOR.search(text.strip().casefold()))

    def _all(self, name: str) -> list[str]:
        return [value for said in self._standards for value in said[name]]


def _date_in(text: str) -> _Date | None:
    """Read a date as XMP, IPTC or EXIF spells it. None if it is blank or a clock's default."""
    if not (found := _MOMENT.fullmatch(text.rstrip(" :"))):
        # Somebody has typed this, unless it is a clock's reading in a spelling of its own.
        is_typed = re.search("[1-9]", text) and not re.search(r"\d:\d\d:\d\d", text)
        return _Date(text, None, False) if is_typed else None
    year, month, day, time = found.groups()
    known = [year] if month in (None, "00") else [year, month] + [day] * (day not in (None, "00"))
    if _UNSET_CLOCK.fullmatch(iso := "-".join(known)) and (time or year == "0000"):
        return None
    return _Date(iso, int(year), bool(time and re.sub("[0:.]", "", time.removeprefix("12"))))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.casefold()))


def _is_machine_written(text: str, stem: str, device_words: set[str]) -> bool:
    """Tell whether a device or program wrote a text, rather than a person.

    Args:
        text: A caption or title.
        stem: The file's name without its suffix, which programs often put in as a title.
        device_words: The words in the names of the camera and program that made the file.
    """
    if _MACHINE_TEXT.fullmatch(text.casefold()) or (text == stem and " " not in text):
        return True
    words = _words(text)
    return bool(words) and all(map(_MACHINE_WORDS.fullmatch, words - device_words))
