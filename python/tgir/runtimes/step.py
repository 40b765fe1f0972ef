"""Small calculations between networks, written as ONNX so that they run where the networks do."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tgir.arrays import Array, DeviceArray
from tgir.models.graph import Graph
from tgir.runtimes.base import Runner, Runtime
from tgir.runtimes.device import Job

if TYPE_CHECKING:
    import onnx

HEADER = '<ir_version: 10, opset_import: ["" : 20]>'


@dataclass(frozen=True)
class TextGraph(Graph):
    """A graph that is written in ONNX's text syntax, and has no files.

    Attributes:
        text: The graph, without the header that gives the versions.
        constants: Returns the values of the constants that the text names.
    """

    text: str
    constants: Callable[[], Mapping[str, Array]] = field(repr=False)

    def __str__(self) -> str:
        return f"the {self.path}"

    def weightless(self) -> onnx.ModelProto:
        """Parse the text into a model. Its constants are included, so it needs no weights."""
        import onnx

        model = onnx.parser.parse_model(HEADER + self.text)
        for name, values in self.constants().items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
        return model


def text_graph(name: str, text: str, constants: Callable[[], Mapping[str, Array]]) -> TextGraph:
    """Make a graph from ONNX's text syntax. `name` appears in messages and cache file names."""
    return TextGraph(Path(name), Path(__file__), "", text, constants)


class Step:
    """A small calculation on a runtime, whose graph is loaded when it is first needed."""

    def __init__(self, runtime: Runtime, graph: Graph) -> None:
        self.graph, self._runtime = graph, runtime
        self._runner: Runner | None = None
        self._loading = threading.Lock()

    def load(self) -> Runner:
        """Return the graph's runner, loading it on first use."""
        with self._loading:
            self._runner = self._runner or self._runtime.load(self.graph)
            return self._runner

    def enqueue(self, job: Job, **inputs: DeviceArray) -> dict[str, DeviceArray]:
        """Queue the graph as part of `job`, and return its outputs by name, on the device."""
        return self.load().enqueue(job, **inputs)

    def use_float32(self) -> None:
        """Compute in float32 from now on, if the graph has been loaded."""
        if self._runner:
            self._runner.use_float32()
