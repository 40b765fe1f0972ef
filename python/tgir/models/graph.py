"""An ONNX graph whose weights stay in the publisher's safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tgir.io.tensors import tensor_spans

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Graph:
    path: Path
    weights: Path
    """The real file, not a link: runtimes refuse external data outside the folder they are told."""

    def linked(self) -> "onnx.ModelProto":
        """The graph with each weight as external data in `weights`, for a runtime to map.

        On disk, a weight's `location` is the name of its tensor in the checkpoint.
        """
        import onnx  # slow, and a search by id needs no model

        spans = tensor_spans(np.memmap(self.weights, np.uint8, "r").data)
        model = onnx.load(self.path, load_external_data=False)
        for tensor in model.graph.initializer:
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                location = tensor.external_data[0]
                span = spans[location.value]
                location.value = self.weights.name
                tensor.external_data.add(key="offset", value=str(span.offset))
                tensor.external_data.add(key="length", value=str(span.length))
        return model
