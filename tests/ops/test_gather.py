import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tgir
from tgir import ops
from tgir.arrays import mapped


@pytest.mark.parametrize("shape", [(), (0,), (3,), (70, 90)])
@pytest.mark.parametrize("count", [0, 1, 500])
def test_rows_come_from_their_tables(shape, count):
    rng = np.random.default_rng(count)
    tables = [rng.random((rows, *shape)).astype(np.float16) for rows in (9, 30, 11)]
    table_of, row_of = rng.integers(3, size=count), rng.integers(9, size=count)
    found = ops.gather(tables, table_of, row_of)
    assert (found.shape, found.dtype) == ((count, *shape), np.float16)
    for row, table, at in zip(found, table_of, row_of, strict=True):
        assert_array_equal(row, tables[table][at])


def test_a_large_mapped_table_is_read_to_its_very_ends(tmp_path):
    written = np.lib.format.open_memmap(tmp_path / "table.npy", "w+", np.uint8, (70_000, 1001))
    rows = np.array([69_999, 0, 1, 2, 500, 69_998, 69_999])
    written[rows] = (rows % 251)[:, None]
    found = ops.gather([mapped(tmp_path / "table.npy")], np.zeros_like(rows), rows)
    assert_array_equal(found, written[rows])


@pytest.mark.parametrize(
    ("tables", "table", "row", "message"),
    [
        ([], 0, 0, "one or more"),
        ([np.array([None])], 0, 0, "numbers"),
        ([np.ones(2)], 1, 0, "exist"),
        ([np.ones(2)], 0, 2, "exist"),
        ([np.ones(2)], 0, -1, "exist"),
        ([np.ones(4)[::2]], 0, 0, "dense"),
        ([np.ones(2), np.ones(2, "f4")], 0, 0, "one shape and type"),
        ([np.ones((2, 2)), np.ones((2, 3))], 0, 0, "one shape and type"),
    ],
)
def test_bad_arguments_are_refused(tables, table, row, message):
    with pytest.raises(tgir.InputError, match=message):
        ops.gather(tables, np.array([table]), np.array([row]))
