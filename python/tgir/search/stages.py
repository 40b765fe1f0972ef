"""The interfaces of stages: a retriever starts the candidates, and re-rankers revise them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from tgir.recipe import Recipe
from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import Derivation


class Stage:
    """A step of the pipeline, made once for a recipe. It has no state, so threads can share it."""

    columns: Sequence[str] = ()
    """The stored columns that the stage reads, beside the descriptor's parts."""
    derivations: Sequence[Derivation] = ()
    """What the stage needs the gallery to have derived."""

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the stage for a recipe, or None if the recipe has no use for it."""
        return cls()


class Retriever(Stage, ABC):
    """The stage that finds the candidates. A query goes to the first retriever that takes it."""

    @abstractmethod
    def takes(self, query: QueryFeatures) -> bool:
        """Tell whether this retriever handles this kind of query."""

    @abstractmethod
    def retrieve(self, gallery: Gallery, queries: Sequence[QueryFeatures]) -> Iterator[Candidates]:
        """Yield each query's candidates in turn. The batch may share one pass over the gallery."""


class Reranker(Stage, ABC):
    """A stage after verification, which may change scores and add verdicts."""

    is_optional: ClassVar[bool] = True
    """Whether the stage runs only for a query by picture, and is skipped by `rerank=False`."""

    @abstractmethod
    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        """Return revised candidates, and leave `found` unchanged."""
