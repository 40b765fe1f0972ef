"""Coordinates in a catalogue, and the distances between them."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tgir.text.headers import USUAL, fit

EARTH_RADIUS_METRES = 6_371_000
_DEGREES = r"\s*([-+]?\d{1,3}(?:[.,]\d+)?)\s*"
_PAIR = re.compile(rf"{_DEGREES}(?:[;,]|\s){_DEGREES}")


class Point(NamedTuple):
    """A place on the globe, in decimal degrees."""

    latitude: float
    longitude: float

    def metres_to(self, other: "Point") -> float:
        """Measure the way to another point, by the haversine formula."""
        north, east, other_north, other_east = map(math.radians, (*self, *other))
        across = math.cos(north) * math.cos(other_north) * math.sin((other_east - east) / 2) ** 2
        half_chord = math.sqrt(math.sin((other_north - north) / 2) ** 2 + across)
        return 2 * EARTH_RADIUS_METRES * math.asin(min(half_chord, 1))


def coordinate_cells(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Return a record's cells for latitude and longitude, in that order, or its one for both."""

    def named(kind: str) -> dict[str, str]:
        cells = ((name, value) for name, value in metadata.items() if value not in (None, ""))
        return next(({name: str(value)} for name, value in cells if fit(name, kind) == USUAL), {})

    pair = named("latitude") | named("longitude")
    cells = pair if len(pair) == 2 else named("coordinates")
    return cells if _point(cells) else {}


def point_of(metadata: Mapping[str, Any]) -> Point | None:
    """Return where a record says that it was taken, or None if it has no decimal coordinates."""
    return _point(coordinate_cells(metadata))


def _point(cells: Mapping[str, str]) -> Point | None:
    if not (found := _PAIR.fullmatch(";".join(cells.values()).replace("\u2212", "-"))):
        return None
    # A lone "50,11" is one number with a decimal comma.
    if len(cells) == 1 and not all(re.search("[.,]", each) for each in found.groups()):
        return None
    point = Point(*(float(each.replace(",", ".")) for each in found.groups()))
    # Databases write 0, 0 for an unknown place.
    return point if any(point) and abs(point[0]) <= 90 and abs(point[1]) <= 180 else None
