"""TensorRT, driven directly. Its module is passed in, so TensorRT-RTX can build with no GPU."""
