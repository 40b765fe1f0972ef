"""ONNX graphs on torch. Each operator rounds to its declared type, so float16 really overflows."""

import operator
from graphlib import TopologicalSorter

import onnx
import torch
from torch.nn import functional

TYPES = {1: torch.float32, 7: torch.int64, 9: torch.bool, 10: torch.float16}


def _slice(x, starts, ends, axes=None, steps=None):
    for at, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        part = slice(int(starts[at]), int(ends[at]), 1 if steps is None else int(steps[at]))
        x = x[(slice(None),) * (axis % x.ndim) + (part,)]
    return x


def _reshape(x, shape, allowzero=0):
    return x.reshape([n if n or allowzero else x.shape[at] for at, n in enumerate(shape.tolist())])


def _split(x, sizes=None, axis=0, num_outputs=None):
    return x.chunk(num_outputs, axis) if sizes is None else x.split(sizes.tolist(), axis)


def _resize(x, roi, scales, sizes, mode, **_):
    return functional.interpolate(x, sizes.tolist()[2:], mode=f"bi{mode.decode()}")


def _convolve(x, w, b=None, strides=1, pads=(0, 0), **_):
    return functional.conv2d(x, w, b, strides, pads[:2])


def _gemm(a, b, c, transA=0, transB=0, alpha=1, beta=1):
    return alpha * (a.T if transA else a) @ (b.T if transB else b) + beta * c


def _gather_rows(x, at, batch_dims):
    assert batch_dims == at.shape[-1] == 1, "Only one index for each item of a batch is simulated."
    return torch.stack([item[own[..., 0]] for item, own in zip(x, at, strict=True)])


OPERATORS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "MatMul": operator.matmul,
    "Where": torch.where,
    "Max": torch.maximum,
    "Sqrt": torch.sqrt,
    "ArgMax": lambda x, axis=0, keepdims=1: x.argmax(axis, bool(keepdims)),
    "ArgMin": lambda x, axis=0, keepdims=1: x.argmin(axis, bool(keepdims)),
    "GatherND": _gather_rows,
    "Greater": torch.gt,
    "ReduceSum": lambda x, axes, keepdims=1: x.sum(axes.tolist(), bool(keepdims)),
    "Slice": _slice,
    "Reshape": _reshape,
    "Split": _split,
    "Resize": _resize,
    "Gemm": _gemm,
    "Cast": lambda x, to: x.to(TYPES[to]),
    "Clip": lambda x, low=None, high=None: x.clamp(low, high),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Gather": lambda x, at, axis=0: x[(slice(None),) * axis + (at,)],
    "Gelu": lambda x, approximate=b"none": functional.gelu(x, approximate=approximate.decode()),
    "LayerNormalization": lambda x, w, b, epsilon=1e-5, **_: functional.layer_norm(
        x, w.shape, w, b, epsilon
    ),
    "ReduceL2": lambda x, axes, keepdims=1, **_: (x * x).sum(axes.tolist(), bool(keepdims)).sqrt(),
    "MaxPool": lambda x, kernel_shape, strides, pads, **_: functional.max_pool2d(
        x, kernel_shape, strides, pads[:2]
    ),
    "AveragePool": lambda x, kernel_shape, strides, ceil_mode=0, **_: functional.avg_pool2d(
        x, kernel_shape, strides, ceil_mode=bool(ceil_mode)
    ),
    "BatchNormalization": lambda x, w, b, mean, variance, epsilon=1e-5, **_: functional.batch_norm(
        x, mean, variance, w, b, eps=epsilon
    ),
    "ReduceMax": lambda x, axes, keepdims=1, **_: x.amax(axes.tolist(), bool(keepdims)),
    "Relu": torch.relu,
    "Identity": lambda x: x,
    "ReduceMean": lambda x, axes, keepdims=1: x.mean(axes.tolist(), bool(keepdims)),
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "Tile": lambda x, repeats: x.tile(repeats.tolist()),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(int(axes)),
}


class Interpreter:
    def __init__(self, model, place=lambda tensor: tensor, tf32=False):
        """`place` moves a weight to the device. Integers are shapes, and stay on the host.

        With `tf32`, the factors of float32 products are rounded as tensor cores round them.
        """
        self._tf32 = tf32

        def constant(value):
            is_proto = isinstance(value, onnx.TensorProto)
            tensor = torch.tensor(onnx.numpy_helper.to_array(value) if is_proto else value)
            return tensor if tensor.dtype == torch.int64 else place(tensor)

        graph = model.graph
        self._outputs = [value.name for value in graph.output]
        self._constants = {tensor.name: constant(tensor) for tensor in graph.initializer}
        maker = {name: at for at, node in enumerate(graph.node) for name in node.output}
        needs = {at: [maker[i] for i in n.input if i in maker] for at, n in enumerate(graph.node)}
        self._steps = []
        for at in TopologicalSorter(needs).static_order():
            node = graph.node[at]
            settings = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            if node.op_type == "Constant":
                self._constants[node.output[0]] = constant(*settings.values())
            else:
                self._steps.append((node.op_type, list(node.input), list(node.output), settings))
        self._last_use = {name: at for at, step in enumerate(self._steps) for name in step[1]}

    def __call__(self, inputs):
        values = {"": None, **self._constants, **inputs}
        for at, (kind, names, outputs, settings) in enumerate(self._steps):
            arguments = [values[name] for name in names]
            if self._tf32 and kind == "MatMul" and arguments[0].dtype == torch.float32:
                arguments = [_in_tf32(each) for each in arguments]
            results = _apply(kind, arguments, settings)
            values.update(zip(outputs, results, strict=True))
            for name in {*names} - {"", *self._outputs}:
                if self._last_use[name] == at:
                    del values[name]
        return {name: values[name] for name in self._outputs}


def _in_tf32(x):
    """Round float32 values to ten bits of mantissa."""
    return ((x.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def _apply(kind, arguments, settings):
    floats = [a for a in arguments if a is not None and a.is_floating_point()]
    assert len({a.dtype for a in floats}) <= 1, f"{kind} mixes float types"
    # A CPU is slow at float16 products. Like tensor cores, these then sum in float32.
    if kind in ("MatMul", "Conv", "Gemm", "Resize") and not floats[0].is_cuda:
        widened = [a.float() if a is not None and a.is_floating_point() else a for a in arguments]
        return [OPERATORS[kind](*widened, **settings).to(floats[0].dtype)]
    result = OPERATORS[kind](*arguments, **settings)
    return result if isinstance(result, tuple) else [result]
