"""What the rest of tgir asks of a back end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from tgir.arrays import Array
from tgir.errors import ModelError
from tgir.models.graph import Graph


class Runner(ABC):
    """One loaded graph. `run` may be called from several threads."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def run(self, **inputs: Array) -> dict[str, Array]:
        outputs = self._execute(inputs)
        for name, output in outputs.items():
            if not np.isfinite(output).all():
                raise ModelError(
                    f"{self.graph.path} gave non-finite values in {name!r}. Check its weights."
                )
        return outputs

    @abstractmethod
    def _execute(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Every output of the graph, by name. The first axis of each array is the batch."""


class Runtime(ABC):
    """A back end on one device."""

    name: str
    batch_size: int
    """How many pictures to send through a network at once."""

    @abstractmethod
    def load(self, graph: Graph) -> Runner: ...
