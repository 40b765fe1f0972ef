"""How the types of field share values that more than one of them can read."""

import numpy as np
import pytest

from support.stores import put_records
from tgir import Between
from tgir.store import Filter, Store
from tgir.store.inverted import building, field_index
from tgir.store.inverted.field_types import FIELD_TYPES, FieldType


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "x", "{}")


def passing(reader, where):
    return sorted(reader.ids_of(reader.keys_where(Filter.of(where)).tolist()))


def test_a_fields_own_type_reads_a_value_that_is_both_a_date_and_a_number(store):
    values = ["1938", "1938.5", "May 1938", *map(str, range(2, 9))]
    put_records(store, {value: {"date": value, "width": value} for value in values})
    with store.searching() as reader:
        kinds = [reader.field(name).own_type.name for name in ("date", "width")]
        assert kinds == ["date", "number"]
        for name in ("date", "width"):  # What the own type cannot read, another does.
            assert passing(reader, {name: Between(1938, 1939)}) == values[:3]
            assert passing(reader, {name: Between("1938-05", "1938-06")}) == ["1938", "May 1938"]
        assert passing(reader, {"date": "1930s"}) == ["1938", "May 1938"]
        assert passing(reader, {"width": "1930s"}) == []


class SizeType(FieldType):
    name = "size"

    @staticmethod
    def read(texts, has_digits):
        sizes = {"small": 0, "medium": 1, "large": 2}
        return {"sizes": np.array([sizes.get(text, np.nan) for text in texts], float)}

    def fits(self):
        return self._reads_most(~np.isnan(self.ranks()))

    def ranks(self):
        return self.values.arrays["sizes"]


def test_a_new_type_needs_only_a_place_in_the_tuple(store, monkeypatch):
    for module in (building, field_index):
        monkeypatch.setattr(module, "FIELD_TYPES", (SizeType, *FIELD_TYPES))
    put_records(store, {size: {"format": size} for size in ("large", "small", "medium")})
    with store.searching() as reader:
        field = reader.field("format")
        assert (field.own_type.name, field.sort_keys(False)[1:].tolist()) == ("size", [2, 0, 1])
        assert passing(reader, {"format": "Small"}) == ["small"]
