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
    text: str
    constants: Callable[[], Mapping[str, Array]] = field(repr=False)

    def __str__(self) -> str:
        return f"the {self.path}"

    def weightless(self) -> onnx.ModelProto:
        import onnx

        model = onnx.parser.parse_model(HEADER + self.text)
        for name, values in self.constants().items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
        return model


def text_graph(name: str, text: str, constants: Callable[[], Mapping[str, Array]]) -> TextGraph:
    """`text` is in ONNX's own syntax."""
    return TextGraph(Path(name), Path(__file__), "", text, constants)


class Step:
    """Loads its graph when it is first run."""

    def __init__(self, runtime: Runtime, graph: Graph) -> None:
        self.graph, self._runtime = graph, runtime
        self._runner: Runner | None = None
        self._loading = threading.Lock()

    def load(self) -> Runner:
        with self._loading:
            self._runner = self._runner or self._runtime.load(self.graph)
            return self._runner

    def enqueue(self, job: Job, **inputs: DeviceArray) -> dict[str, DeviceArray]:
        return self.load().enqueue(job, **inputs)

    def use_float32(self) -> None:
        if self._runner:
            self._runner.use_float32()
