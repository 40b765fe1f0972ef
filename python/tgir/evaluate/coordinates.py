"""Ground truth from where pictures were taken.

A table of each picture's latitude and longitude goes in. For each picture, out come the others that
were taken near it, and those that were too near to be surely of another place.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy

from tgir.cataloguing.parameters import FAR_METRES, NEAR_METRES
from tgir.cataloguing.places import EARTH_RADIUS_METRES
from tgir.errors import InputError
from tgir.sources.collection import Collection
from tgir.sources.folders import read_collection
from tgir.text.numbers import Notation, notation, read_number

SQUARE_DEGREES = 0.01
"""The side of the squares, about a kilometre, that fall into the two halves as on a chessboard."""


def read_column(pictures: Path, table: Path, column: str) -> Collection:
    """Read one column of a table of ground truth, as the captions of the pictures that it names.

    Raises:
        InputError: The table lacks the column, or a row is not for exactly one picture.
    """
    found = read_collection(pictures, table, caption_columns=column)
    if lost := found.rows_without_file + found.ambiguous_rows:
        raise InputError(
            f"Line {lost[0].line} of {table} names {lost[0].image!r}, which is not exactly one "
            f"picture in {pictures}. Correct it: scores would be wrong without it."
        )
    return found


def find_coordinates(folder: Path, pictures: Path) -> Path | None:
    """Return the first CSV file in a data set's folder that has the columns `lat` and `lon`."""
    for table in sorted(folder.glob("*.csv")):
        with suppress(InputError):
            read_collection(pictures, table, caption_columns=["lat", "lon"])
            return table
    return None


def neighbourhoods(pictures: Path, table: Path) -> Iterator[tuple[str, set[str], set[str], int]]:
    """Yield each located picture's id, the ids near it, those in doubt, and its half.

    A picture with no coordinates could be of any place, so it is in doubt for all.
    """
    latitudes, longitudes = (
        _degrees(pictures, table, "lat", 90),
        _degrees(pictures, table, "lon", 180),
    )
    ids = [name for name in latitudes if not math.isnan(latitudes[name] + longitudes[name])]
    unlocated = set(latitudes).difference(ids)
    degrees = np.array([(latitudes[name], longitudes[name]) for name in ids]).reshape(-1, 2)
    north, east = np.radians(degrees).T
    # Over a kilometre, a straight line through the globe is as long as the way over it.
    points = EARTH_RADIUS_METRES * np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    tree, halves = scipy.spatial.KDTree(points), np.floor(degrees / SQUARE_DEGREES).sum(1) % 2
    for name, point, half in zip(ids, points, halves, strict=True):
        near, not_far = (
            {ids[at] for at in tree.query_ball_point(point, metres)}
            for metres in (NEAR_METRES, FAR_METRES)
        )
        yield name, near - {name}, (not_far - near) | unlocated, int(half)


def _degrees(pictures: Path, table: Path, column: str, most: int) -> dict[str, float]:
    """Read a column of decimal degrees by id. A picture that has none gets NaN."""
    degrees = {}
    for record in read_column(pictures, table, column):
        text = record.caption or ""
        # No angle is in the thousands, so the comma of 40,712 is a decimal one.
        is_doubtful = notation(text) == Notation.COMMA_AND_THREE
        degrees[record.id] = read_number(text.replace(",", ".") if is_doubtful else text)
        if text and not abs(degrees[record.id]) <= most:
            raise InputError(
                f"{table} gives {record.id} the {column} {text!r:.40}. Write one number of degrees "
                f"from -{most} to {most}, or leave it empty."
            )
    return degrees
