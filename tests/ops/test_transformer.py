import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, softmax

import tgir
from tgir import ops
from tgir.ops import Sublayer
from tgir.ops.transformers import Linear, Norm, quantised


def linear(rng, outputs, inputs):
    return Linear(rng.normal(size=(outputs, inputs)) / inputs**0.5, rng.normal(size=outputs))


def through(x, layer):
    return x @ layer.weights.T + layer.biases


def normed(x, norm):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + norm.epsilon) * norm.gains + norm.shifts


def attention(x, norm, *layers):
    q, k, v = (
        through(normed(x, norm), each).reshape(*x.shape[:2], -1, 64).swapaxes(1, 2)
        for each in layers[:3]
    )
    mixed = softmax(q @ k.swapaxes(2, 3) / 8, axis=-1) @ v
    return x + through(mixed.swapaxes(1, 2).reshape(x.shape), layers[3])


def feed_forward(x, norm, up, down, tanh):
    h = through(normed(x, norm), up)
    gate = np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3)) if tanh else erf(h / 2**0.5)
    return x + through(h * (1 + gate) / 2, down)


def sublayers(width):
    """Each with its definition."""
    rng = np.random.default_rng(width)
    norm = Norm(rng.uniform(0.5, 2, width), rng.normal(size=width), 1e-6)
    squares = [linear(rng, width, width) for _ in range(4)]
    mlp = norm, linear(rng, 3 * width, width), linear(rng, width, 3 * width)
    return [
        (Sublayer.attention(norm, *squares), lambda x: attention(x, norm, *squares)),
        (Sublayer.feed_forward(*mlp), lambda x: feed_forward(x, *mlp, False)),
        (Sublayer.feed_forward(*mlp, tanh=True), lambda x: feed_forward(x, *mlp, True)),
        (Sublayer.projection(squares[0]), lambda x: through(x, squares[0])),
        (Sublayer.layer_norm(norm), lambda x: normed(x, norm)),
    ]


@pytest.mark.parametrize(
    "shape", [(1, 1, 64), (3, 7, 128), (2, 33, 192), (1, 257, 64), (7, 50, 64)]
)
def test_each_sublayer_is_close_to_its_definition(shape):
    x = np.random.default_rng(0).normal(size=shape)
    x[:, -1, 5] = 30  # an outlier must cost the other tokens nothing
    for sublayer, definition in sublayers(shape[2]):
        right = definition(x)
        errors = np.linalg.norm(ops.transformer(x, [sublayer]) - right, axis=2)
        assert (errors < 0.05 * np.linalg.norm(right, axis=2)).all(), sublayer.kind


@pytest.mark.parametrize("tanh", [False, True])
def test_gelu_is_right_far_into_both_tails(tanh):
    nothing, norm = np.zeros((64, 64)), Norm(np.ones(64), np.zeros(64), 1e-6)
    for value in (-1e4, -9, -2.7, -0.5, 0, 0.5, 2.7, 9, 1e4):
        mlp = norm, Linear(nothing, value * np.eye(64)[0]), Linear(np.eye(64), nothing[0])
        got = ops.transformer(nothing[None, :1], [Sublayer.feed_forward(*mlp, tanh)])
        right = feed_forward(nothing[None, :1], *mlp, tanh)
        assert_allclose(got[0, 0, 0], right[0, 0, 0], 0.01, 5e-5)


def test_a_sequence_is_the_same_in_any_batch_and_on_any_threads():
    x, steps = np.random.default_rng(1).normal(size=(5, 70, 256)), [s for s, _ in sublayers(256)]
    with tgir.Settings(threads=3).applied():
        together = ops.transformer(x, steps)
    with tgir.Settings(threads=1).applied():
        assert_array_equal(together, [ops.transformer(one[None], steps)[0] for one in x])


def test_huge_scores_pick_one_key():
    x, norm = np.random.default_rng(2).normal(size=(1, 40, 64)), Norm(np.ones(64), np.zeros(64), 0)
    sharp, same = (Linear(gain * np.eye(64), np.zeros(64)) for gain in (1000, 1))
    got = ops.transformer(x, [Sublayer.attention(norm, sharp, sharp, same, same)])
    assert_allclose(got, x + normed(x, norm), atol=0.1)


def test_no_pair_of_products_can_saturate_16_bits():
    weights = np.random.default_rng(0).standard_t(2, (500, 64)).astype(np.float32)
    weights[0] = 0
    values = quantised(weights)[0].astype(int)
    assert 255 * abs(values[:, ::2] + values[:, 1::2]).max() < 2**15
    assert not values[0].any()


def test_nan_shows_and_wrong_shapes_are_refused():
    steps = [each for each, _ in sublayers(64)]
    assert np.isnan(ops.transformer(np.full((1, 2, 64), np.nan), steps[:3])).all()
    assert ops.transformer(np.empty((2, 0, 64)), steps).shape == (2, 0, 64)
    for shape in (1, 2, 128), (1, 2, 60), (2, 64):
        with pytest.raises(tgir.InputError, match="transformer"):
            ops.transformer(np.zeros(shape), steps)
