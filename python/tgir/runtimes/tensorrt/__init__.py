"""The runtime that builds, caches and runs TensorRT engines.

The TensorRT module is passed around as `trt`, so that TensorRT-RTX, which can build with no GPU,
can take its place.
"""
