"""The two interfaces of a search: a retriever starts the candidates, and re-rankers revise them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from tgir.recipe import Recipe
from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import Derivation


class Stage:
    """It is made once for a recipe, and holds no state, so that threads may share it."""

    columns: Sequence[str] = ()
    """The stored columns that it reads, beside the descriptor's parts."""
    derivations: Sequence[Derivation] = ()
    """What it needs the gallery to have derived."""

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """None, if the recipe has no use for it."""
        return cls()


class Retriever(Stage, ABC):
    """The first stage. Each query goes to the first retriever that takes it."""

    @abstractmethod
    def takes(self, query: QueryFeatures) -> bool:
        """Whether it is this retriever's kind of query."""

    @abstractmethod
    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """For each query in turn. The batch may share a pass over the gallery."""


class Reranker(Stage, ABC):
    """A later stage, which leaves its evidence on the candidates."""

    is_optional: ClassVar[bool] = True
    """Then it runs only for a query by picture, and `rerank=False` skips it."""
    looks_again: ClassVar[bool] = False
    """Then it also runs on the hits that were not short-listed, with `Candidates.reference`."""

    @abstractmethod
    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        """It returns new candidates, and leaves `found` as they are."""
