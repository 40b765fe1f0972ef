"""Reading a field's dates: first value by value, and then in the light of each whole column.

A block stores every reading of a value. Which one holds depends on the other values that the same
source has in the same column, as only they tell whether 3/4/1953 is in March, or 14021 is a date.
"""

import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.store.inverted.field_values import FieldValues
from tgir.text.date_finding import find_date
from tgir.text.dates import read_date, read_widest_date
from tgir.text.periods import DAYS_A_YEAR, Order, order_shown

NO_DATE = 1, 0
"""The interval that is stored for a value which is no date. It ends before it starts."""
# A column has an order of day and month if this share of the dates that prove one agree.
LEAST_AGREEING = 0.9
# Spreadsheets count days from this one. Counts of 1927 to 2050 have five digits, as no year has.
SPREADSHEET_EPOCH, PLAIN_COUNTS, LEAST_COUNT = np.datetime64("1899-12-30"), (10_000, 55_000), 2100
# Fewer such numbers than this, among other dates, are more likely to be mistyped years.
FEWEST_COUNTS = 3

_NO_ORDER = -1
_CENTURY_IN_LETTERS = re.compile(r"\bx[ivx]|teenth|tieth")


class Form(IntEnum):
    """Whether a value is no date, is one as a whole, or holds one among other words."""

    NONE, WHOLE, EMBEDDED = range(3)


def read_values(texts: Sequence[str], has_digits: Sequence[bool]) -> dict[str, Array]:
    """Read each value as a date. An array of days has a first and a last one for each value."""
    usual, day_first, month_first, widest = np.full((4, len(texts), 2), NO_DATE, np.int32)
    forms, orders = np.zeros(len(texts), np.uint8), np.full(len(texts), _NO_ORDER, np.int8)
    for at, text in enumerate(texts):
        if not (has_digits[at] or _CENTURY_IN_LETTERS.search(text)):
            continue
        if days := read_date(text):
            forms[at], widest[at] = Form.WHOLE, read_widest_date(text) or NO_DATE
        elif days := find_date(text):
            forms[at] = Form.EMBEDDED
        else:
            continue
        usual[at] = day_first[at] = month_first[at] = days
        if (order := order_shown(text)) is not None:
            orders[at] = order
        if order == Order.UNKNOWN:
            for own, readings in ((Order.DAY_FIRST, day_first), (Order.MONTH_FIRST, month_first)):
                readings[at] = read_date(text, own) or find_date(text, own) or days
    return {
        "date_forms": forms,
        "date_orders": orders,
        "days": usual,
        "days_if_day_first": day_first,
        "days_if_month_first": month_first,
        "widest_days": widest,
    }


def column_days(values: FieldValues, with_embedded: bool, with_counts: bool) -> Array:
    """Return each value's first and last day, as its column has it, shaped (values, 2).

    Args:
        values: The field's values.
        with_embedded: Whether a date counts that stands among other words.
        with_counts: Whether a number may be a spreadsheet's count of days.
    """
    arrays = values.arrays
    days, orders = arrays["days"].copy(), arrays["date_orders"]
    if (has_order := orders != _NO_ORDER).any():
        proofs = _column_totals(values, has_order & (orders != Order.UNKNOWN))
        for order, name in ((Order.DAY_FIRST, "day"), (Order.MONTH_FIRST, "month")):
            agreeing = _column_totals(values, orders == order)
            is_settled = has_order & (agreeing > 0) & (agreeing >= LEAST_AGREEING * proofs)
            days[is_settled] = arrays[f"days_if_{name}_first"][is_settled]
    if not with_embedded:
        days[arrays["date_forms"] == Form.EMBEDDED] = NO_DATE
    if with_counts:
        is_count = _counts_of_days(values)
        days[is_count] = _day_numbers(arrays["numbers"][is_count].astype(np.int64))[:, None]
    return days


def _counts_of_days(values: FieldValues) -> Mask:
    """Find the numbers that are a spreadsheet's dates, in the columns that plainly have such."""
    numbers, (least, most) = values.arrays["numbers"], PLAIN_COUNTS
    is_plain: Mask = (numbers >= least) & (numbers <= most)
    if not is_plain.any():
        return is_plain
    with_digits = _column_totals(values, values.arrays["has_digits"] > 0)
    distinct = np.bincount(values.origins, is_plain)[values.origins]
    has_counts = (2 * _column_totals(values, is_plain) > with_digits) | (distinct >= FEWEST_COUNTS)
    return np.asarray(has_counts & (numbers >= LEAST_COUNT) & (numbers <= most))


def _column_totals(values: FieldValues, chosen: Mask) -> Array:
    """Count the cells with a chosen value in each column, and give each value that total."""
    weights = values.counts * (chosen & values.is_counted)
    return np.asarray(np.bincount(values.origins, weights)[values.origins])


def _day_numbers(counts: Ints) -> Ints:
    dates = SPREADSHEET_EPOCH + counts.astype("timedelta64[D]")
    months = dates.astype("datetime64[M]")
    days_into_month = (dates - months).astype(np.int64)
    return np.asarray(1970 * DAYS_A_YEAR + 31 * months.astype(np.int64) + days_into_month)
