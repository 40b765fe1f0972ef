"""A model's graphs on a runtime."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from tgir.arrays import Array
from tgir.runtimes.base import Runner, Runtime

if TYPE_CHECKING:
    from tgir.models.card import GraphName
    from tgir.models.library import Model


class Network:
    """Loads each graph, and fetches its weights, only when it is first run."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.device = model, runtime.device
        self._runtime = runtime
        self._runners: dict[GraphName, Runner] = {}
        self._loading = threading.Lock()

    def runner(self, graph: GraphName) -> Runner:
        with self._loading:
            if graph not in self._runners:
                self._runners[graph] = self._runtime.load(self.model.graph(graph))
            return self._runners[graph]

    def run(self, graph: GraphName, **inputs: Array) -> dict[str, Array]:
        return self.runner(graph).run(**inputs)

    def widen(self) -> None:
        """The loaded graphs that see pictures compute in float32 from now on."""
        for graph in ("image", "localiser"):
            if runner := self._runners.get(graph):
                runner.widen()
