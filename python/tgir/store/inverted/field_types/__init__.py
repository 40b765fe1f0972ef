"""The types that a metadata field may have. A new one is a file here, and a place in the tuple."""

from tgir.store.inverted.field_types.base import FieldType
from tgir.store.inverted.field_types.dates import DateType
from tgir.store.inverted.field_types.lists import ListType
from tgir.store.inverted.field_types.numbers import NumberType
from tgir.store.inverted.field_types.text import TextType

FIELD_TYPES: tuple[type[FieldType], ...] = (DateType, ListType, NumberType, TextType)
"""The most specific type comes first. A field has the first one that fits its values."""

__all__ = ["FIELD_TYPES", "FieldType"]
