"""ONNX Runtime sessions, for any provider."""

import importlib.metadata
import os
from typing import Any

from tgir.errors import ModelError, explain
from tgir.models.graph import Graph

CPU_PACKAGE, GPU_PACKAGE = "onnxruntime", "onnxruntime-gpu"
SWAP_PACKAGES = (
    f"pip uninstall -y {CPU_PACKAGE} {GPU_PACKAGE} && pip install '{GPU_PACKAGE}[cuda,cudnn]'"
)


def package_clash() -> str | None:
    """Return a message with the remedy if both ONNX Runtime packages are installed, or else None.

    The two packages write the same folder, and pip does not notice.
    """
    packages = (CPU_PACKAGE, GPU_PACKAGE)
    if all(any(importlib.metadata.distributions(name=name)) for name in packages):
        return (
            f"Both {CPU_PACKAGE} and {GPU_PACKAGE} are installed, and one has overwritten the "
            f"other. Run: {SWAP_PACKAGES}"
        )
    return None


def onnxruntime() -> Any:
    """Import ONNX Runtime, with telemetry off by default, or raise `ModelError`."""
    # Official builds report usage to Microsoft unless this is set before they initialise.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        module = importlib.import_module("onnxruntime")
        module.get_available_providers()  # Uninstalling one package of two leaves an empty shell.
    except (ImportError, AttributeError) as error:
        raise ModelError(
            f"ONNX Runtime does not load ({explain(error)}). Run `pip uninstall -y {CPU_PACKAGE} "
            f"{GPU_PACKAGE}`, then install one of the two."
        ) from error
    return module


def open_session(graph: Graph, provider: str, settings: dict[str, str], threads: int) -> Any:
    """Open an ONNX Runtime session for a graph, with no fallback to another provider on errors.

    `settings` are the options of the execution `provider`. ONNX Runtime's own errors pass through,
    and they share no base class narrower than `Exception`.
    """
    options = onnxruntime().SessionOptions()
    options.log_severity_level = 4  # Failures arrive as exceptions, so they need no log.
    options.intra_op_num_threads = threads
    # Networks, kernels and decoders take turns, so an idle pool must not hold a core.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(graph.weights.parent)
    )
    return onnxruntime().InferenceSession(
        graph.linked().SerializeToString(),
        options,
        providers=[(provider, settings)],
        enable_fallback=0,
    )
