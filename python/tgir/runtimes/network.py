"""A model's graphs on a runtime."""

import threading

from tgir.arrays import Array
from tgir.models import Model
from tgir.models.card import GraphName
from tgir.runtimes.base import Runner, Runtime


class Network:
    """Loads each graph, and fetches its weights, only when it is first run."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model = model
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
