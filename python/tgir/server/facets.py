"""Counting fields' values, among a collection's records or among a search's matches."""

from collections.abc import Callable, Mapping
from typing import Any

import tgir
from tgir.server import shapes
from tgir.server.presenting import Presenter

MOST_FACETS = 8

Conditions = Mapping[str, list[object]]
Scope = Callable[[Conditions], tgir.Matches | None]
"""A function from a filter to a search's matches within it, or to None if nothing is searched."""


def facet_fields(presenter: Presenter) -> list[tgir.FieldInfo]:
    """Choose the fields that suit filtering, the most useful first."""
    fields = [field for field in presenter.fields if presenter.suits_browsing(field)]
    # Further dates mostly repeat the one that has the role, so they go last.
    dates = [field for field in fields if field.kind == "date"]
    further_dates = sorted(dates, key=lambda field: field.role != "date")[1:]
    return sorted(fields, key=further_dates.__contains__)[:MOST_FACETS]


def counted_facet(
    index: tgir.Index,
    presenter: Presenter,
    field: tgir.FieldInfo,
    where: Conditions,
    count: int,
    scope: Scope = lambda where: None,
    containing: str | None = None,
) -> shapes.Facet:
    """Count a field's years, or its `count` commonest values: all, or those `containing` a text."""
    # Within the values that are already ticked, a field would offer no other to add. What has been
    # excluded stays so whatever is ticked next.
    own = field.name, field.role
    kept = {
        name: [test for test in tests if name not in own or isinstance(test, tgir.Not)]
        for name, tests in where.items()
    }
    others = {name: tests for name, tests in kept.items() if tests}
    named: dict[str, Any] = presenter.field(field) | {"role": field.role}
    among = scope(others)
    if field.kind == "date" and containing is None:
        spans = index.histogram(field.name, where=others, among=among)
        bins = [shapes.Bin(first=first, last=last, count=held) for first, last, held in spans]
        return shapes.Facet(**named, values=[], histogram=bins)
    part = containing or ""
    found = index.values(field.name, where=others, count=count, containing=part, among=among)
    return shapes.Facet(**named, values=shown_values(found), histogram=[])


def shown_values(found: list[tuple[str, int]]) -> list[shapes.Value]:
    """Convert what `Index.values` returns to its API form."""
    return [shapes.Value(value=value, count=records) for value, records in found]
