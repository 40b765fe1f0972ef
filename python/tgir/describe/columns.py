"""The names of the stored columns. docs/reference/index-format.md says what each holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tgir.arrays import Array

if TYPE_CHECKING:
    from tgir.recipe import Part

Columns = dict[str, Array]
"""Arrays by column name, each with a row for each picture."""

# No part's name starts with an underscore, so these cannot clash with a part's columns.
FRAME, LOCAL_DESCRIPTORS, THUMBNAIL, ASPECT = "_frame", "_cells", "_thumbnail", "_aspect"
GROUNDING, SENTENCE, TURN = "_grounding", "_sentence", "_turn"
REGION_MEAN, REGION_CODES, REGION_SCALES = "_region_mean", "_region_codes", "_region_scales"
REGION_MAP = "_region_map"
REGIONS = REGION_MEAN, REGION_CODES, REGION_SCALES, REGION_MAP
GRIDS = LOCAL_DESCRIPTORS, REGION_MAP
"""The columns that have an entry for each place in the picture, laid out as its scan lies."""


def guided_column(part: Part) -> str:
    """Name the column of a part's caption-guided descriptor, or its plain one if it has none."""
    return f"{part.name}.guided" if part.beta else part.name


def heat_column(part: Part) -> str:
    """Name the column that holds the caption's heatmap, for a part with the dataset prior."""
    return f"{part.name}.heat"


def mass_column(part: Part) -> str:
    """Name the column of a feature map's sum over channels, for a part with the dataset prior."""
    return f"{part.name}.mass"
