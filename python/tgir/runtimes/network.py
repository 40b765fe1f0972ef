"""A model's graphs on a runtime."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from tgir.arrays import Array
from tgir.models.graph import Graph
from tgir.pictures.canvas import Canvas
from tgir.runtimes.base import Runner, Runtime

if TYPE_CHECKING:
    from tgir.models.card import GraphName
    from tgir.models.library import Model


class Network:
    """Loads each graph, and fetches its weights, only when it is first run."""

    def __init__(
        self, model: Model, runtime: Runtime, canvas: Canvas | None = None, stage: str = "network"
    ) -> None:
        self.model, self.device, self.stage = model, runtime.device, stage
        self.canvas = canvas or Canvas(model.card.size)
        self.layers: set[str] = set()
        """What the image graph's users need, said before it first runs. Empty means all."""
        self.runtime = runtime
        self._runners: dict[GraphName, Runner] = {}
        self._loading = threading.Lock()

    def graph(self, name: GraphName) -> Graph:
        graph, side = self.model.graph(name), self.canvas.side
        if name != "image":
            return graph
        size = None if side == self.model.card.size else side
        return replace(graph, layers=frozenset(self.layers), size=size)

    def runner(self, graph: GraphName) -> Runner:
        with self._loading:
            if graph not in self._runners:
                # New captions are needed at once, while the batch before is still running.
                runtime = self.runtime.beside() if graph == "text" else self.runtime
                self._runners[graph] = runtime.load(self.graph(graph))
            return self._runners[graph]

    def run(self, graph: GraphName, **inputs: Array) -> dict[str, Array]:
        return self.runner(graph).run(**inputs)

    def use_float32(self) -> None:
        """The loaded graphs that see pictures compute in float32 from now on."""
        for graph in ("image", "localiser"):
            if runner := self._runners.get(graph):
                runner.use_float32()


class Networks:
    """Hands out one Network for each model and canvas, so that its users share a forward pass."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._networks: dict[tuple[object, Canvas], Network] = {}

    def get(
        self, model: Model, stage: str, layer: str | None = None, canvas: Canvas | None = None
    ) -> Network:
        new = Network(model, self.runtime, canvas, stage)
        network = self._networks.setdefault((model.home, new.canvas), new)
        network.layers.update([layer] if layer else [])
        return network
