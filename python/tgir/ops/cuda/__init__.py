"""The GPU side of the kernels. Nothing here imports CuPy or touches the driver until it is used."""
