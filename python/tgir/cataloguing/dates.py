"""Estimating when a picture was taken, from the archive's own dated pictures.

The nearest dated pictures go in, and a range of years comes out. A Gaussian process on their
descriptors gives the middle. The width comes from that process's leave-one-out errors on those same
pictures, as in conformal prediction, so it is wide where an archive's dates are hard to see.
"""

from typing import NamedTuple

import numpy as np

from tgir.arrays import Array, Floats, Ints, unit_length
from tgir.cataloguing import parameters
from tgir.cataloguing.neighbours import Neighbourhood, plain_descriptors
from tgir.text.dates import DAYS_A_YEAR


class YearRange(NamedTuple):
    """The years between which a picture was probably taken, and what that rests on."""

    first: int
    last: int
    keys: list[int]
    """The most similar records that are dated within the range."""
    learnt_from: int


def estimate_years(around: Neighbourhood, days: Ints) -> YearRange | None:
    """Estimate a picture's range of years, given each record's first and last day by key.

    Returns:
        The range, or None if the archive has too few dated pictures, or none like this one.
    """
    lengths = days[1] - days[0]
    is_dated = (lengths >= 0) & (lengths <= parameters.LONGEST_DATE_YEARS * DAYS_A_YEAR)
    positions, _ = around.nearest(is_dated, parameters.DATED_NEIGHBOURS)
    if len(positions) < parameters.FEWEST_DATED:
        return None
    descriptors = plain_descriptors(around.gallery, positions)
    if around.is_strange_among(descriptors):
        return None
    keys = around.gallery.snapshot.keys[positions]
    years = (days[:, keys] // DAYS_A_YEAR).mean(0)
    middle, margin = regress(descriptors, years, around.descriptor)
    # The archive says nothing of the years beyond its own.
    first, last = np.rint(np.clip([middle - margin, middle + margin], years.min(), years.max()))
    distances = np.maximum(first - years, years - last).clip(min=0)
    nearest = keys[np.argsort(distances, kind="stable")[: parameters.MOST_SOURCES]]
    return YearRange(int(first), int(last), nearest.tolist(), len(keys))


def regress(descriptors: Floats, years: Array, query: Floats) -> tuple[float, float]:
    """Predict a query's year by Gaussian process regression, and give the margin on either side."""
    centred = unit_length(np.vstack([descriptors, query]) - descriptors.mean(0))
    kernel = np.exp(parameters.KERNEL_SHARPNESS * (centred @ centred.T - 1), dtype=np.float64)
    kernel += parameters.DATE_NOISE * np.eye(len(kernel))
    inverse, to_query, usual = np.linalg.inv(kernel[:-1, :-1]), kernel[-1, :-1], np.median(years)
    weights = inverse @ (years - usual)
    # Each picture's error when it is left out, over the deviation that the process expects of it.
    errors = abs(weights) / np.sqrt(np.diag(inverse))
    deviation = np.sqrt(kernel[-1, -1] - to_query @ inverse @ to_query)
    margin = np.quantile(errors, parameters.DATE_COVERAGE, method="higher") * deviation
    return float(usual + to_query @ weights), float(margin)
