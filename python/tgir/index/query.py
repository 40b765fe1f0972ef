"""One search's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Self

from tgir.errors import InputError
from tgir.io.images import Box, ImageSource
from tgir.store import Filter


def require_page(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Integral) or not 0 <= int(number) < 2**63:
            raise InputError(f"{name} is a whole number from 0 up, not {number!r}.")


@dataclass(frozen=True)
class Query:
    image: ImageSource | None = None
    id: str | None = None
    box: Box | None = None
    text: str | None = None
    where: Filter = field(default_factory=Filter)
    k: int = 10
    rerank: bool = True

    @classmethod
    def of(cls, given: object, shared: Mapping[str, Any]) -> Self:
        names = [each.name for each in fields(cls)]
        if not isinstance(given, Mapping) or not set(given) <= set(names):
            what = list(given) if isinstance(given, Mapping) else type(given).__name__
            raise InputError(
                f"A query is a mapping with some of the keys {', '.join(names)}, not {what}."
            )
        arguments = {**shared, **given}
        arguments["where"] = Filter.of(arguments["where"])
        return cls(**arguments)

    @property
    def has_picture(self) -> bool:
        return self.image is not None or self.id is not None

    @property
    def is_region(self) -> bool:
        return self.has_picture and (self.box is not None or self.text is not None)

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k is a whole number from 1 up, not {self.k!r}.")
        if self.image is not None and self.id is not None:
            raise InputError("Search by `image` or by `id`, not both.")
        if self.box is not None and not self.has_picture:
            raise InputError("A box is a region of a picture. Give `image` or `id` too.")
        if not self.has_picture and self.text is None and not self.where:
            raise InputError(
                "There is nothing to search for. Give `image`, `id`, `text` or `where`."
            )
