"""The names of the stored columns. docs/reference/index-format.md says what each holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tgir.arrays import Array

if TYPE_CHECKING:
    from tgir.recipe import Part

Columns = dict[str, Array]
"""A row for each picture, by column name."""

# No part's name starts like these.
FRAME, LOCAL_DESCRIPTORS, THUMBNAIL, ASPECT = "_frame", "_cells", "_thumbnail", "_aspect"
GROUNDING, SENTENCE = "_grounding", "_sentence"


def guided_column(part: Part) -> str:
    return f"{part.name}.guided" if part.beta else part.name


def heat_column(part: Part) -> str:
    return f"{part.name}.heat"


def mass_column(part: Part) -> str:
    return f"{part.name}.mass"
