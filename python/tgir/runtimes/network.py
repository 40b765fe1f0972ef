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
    """A model on a runtime, which loads each graph and its weights only when it is first needed.

    Attributes:
        model: The model, with its card and graphs.
        runtime: The back end that runs the graphs.
        device: That runtime's device.
        canvas: The square that pictures are fitted to. By default it has the model's own size.
        stage: The name under which the network's time is reported.
    """

    def __init__(
        self, model: Model, runtime: Runtime, canvas: Canvas | None = None, stage: str = "network"
    ) -> None:
        self.model, self.device, self.stage = model, runtime.device, stage
        self.canvas = canvas or Canvas(model.card.size)
        self.layers: set[str] = set()
        """The image graph's outputs to compute, or all if empty. Add to it before the first run."""
        self.runtime = runtime
        self._runners: dict[GraphName, Runner] = {}
        self._loading = threading.Lock()

    def graph(self, name: GraphName) -> Graph:
        """Return one of the model's graphs. The image graph gets this canvas's size and layers."""
        graph, side = self.model.graph(name), self.canvas.side
        if name != "image":
            return graph
        size = None if side == self.model.card.size else side
        return replace(graph, layers=frozenset(self.layers), size=size)

    def runner(self, graph: GraphName) -> Runner:
        """Return the runner for one of the model's graphs, loading it on first use."""
        with self._loading:
            if graph not in self._runners:
                # New captions are needed at once, while the batch before is still running.
                runtime = self.runtime.beside() if graph == "text" else self.runtime
                self._runners[graph] = runtime.load(self.graph(graph))
            return self._runners[graph]

    def run(self, graph: GraphName, **inputs: Array) -> dict[str, Array]:
        """Run one of the model's graphs on host arrays, and return its outputs by name."""
        return self.runner(graph).run(**inputs)

    def use_float32(self) -> None:
        """Make the graphs that work on pictures compute in float32, if they have been loaded."""
        for graph in ("image", "localiser", "head"):
            if runner := self._runners.get(graph):
                runner.use_float32()


class Networks:
    """A registry of one `Network` for each model and canvas, whose users share a forward pass."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._networks: dict[tuple[object, Canvas], Network] = {}

    def get(
        self, model: Model, stage: str, layer: str | None = None, canvas: Canvas | None = None
    ) -> Network:
        """Return the shared network for a model and canvas, and add `layer` to its outputs.

        The first caller's `stage` is the name under which the network's time is reported.
        """
        new = Network(model, self.runtime, canvas, stage)
        network = self._networks.setdefault((model.home, new.canvas), new)
        network.layers.update([layer] if layer else [])
        return network
