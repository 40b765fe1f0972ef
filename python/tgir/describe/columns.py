"""The names of a part's stored columns. docs/index-format.md says what each holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tgir.arrays import Array

if TYPE_CHECKING:
    from tgir.recipe import Part

Columns = dict[str, Array]
"""A row for each picture, by column name."""


def guided_column(part: Part) -> str:
    return f"{part.name}.guided" if part.beta else part.name


def heat_column(part: Part) -> str:
    return f"{part.name}.heat"


def mass_column(part: Part) -> str:
    return f"{part.name}.mass"
