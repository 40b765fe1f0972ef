"""PyTorch models, and their export to the ONNX graphs that tgir runs."""

from tgir_export.exporter import export_model

__all__ = ["export_model"]
