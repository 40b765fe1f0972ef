"""Copying scattered rows out of memory-mapped tables, which may be larger than the memory."""

from collections.abc import Sequence

from tgir import _native
from tgir.arrays import Array, Ints
from tgir.ops.native import checked_arguments
from tgir.settings import usable_cores


def gather(tables: Sequence[Array], table_of: Ints, row_of: Ints) -> Array:
    """Copy rows from several tables into one new array.

    If the tables are large, all the rows are asked of the disk at once, and nothing around them.

    Args:
        tables: Contiguous arrays whose rows have one shape and type.
        table_of: The number of the table that each wanted row is in, shaped (R,).
        row_of: Each one's number in its table, shaped (R,).

    Returns:
        The R rows, in that order.

    Raises:
        InputError: The shapes or types do not fit, or a row does not exist.
    """
    with checked_arguments("gather"):
        return _native.gather(tables, table_of, row_of, usable_cores())
