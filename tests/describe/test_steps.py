"""The small graphs between the networks, against NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from support.reference import l2
from tgir.describe.local_descriptors import LocalDescriptorMaker, projection
from tgir.localise.grounding import Grounder, sentences
from tgir.localise.sharpening import Sharpener
from tgir.runtimes import Network, select_runtime

CARD = SimpleNamespace(size=64, layers={"tokens": (5, 5, 20), "embedding": (20,)})
NETWORK = Network(SimpleNamespace(card=CARD), select_runtime("cpu"))


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def test_cells_are_the_signs_of_a_projection():
    tokens = normal(3, 5, 5, 20)
    packed = LocalDescriptorMaker(NETWORK).step.load().run(tokens=tokens)["bytes"]
    assert_array_equal(packed, np.packbits(tokens @ projection(20) > 0, axis=-1))


def test_the_projection_is_the_one_that_indexes_were_built_with():
    matrix = projection(768)
    assert_allclose(matrix.T @ matrix, np.eye(384), atol=1e-5)
    assert_allclose(matrix[[0, 400, 767], [0, 200, 383]], [0.00598, -0.00102, -0.04766], atol=1e-5)


def test_sharpening_averages_over_cells_that_are_alike():
    tokens, heat = normal(2, 5, 5, 20), normal(2, 3, 5, 5)
    units = l2(tokens.reshape(2, 25, 20))
    shares = softmax(6 * units @ units.transpose(0, 2, 1), axis=2)
    expected = np.einsum("nij,npj->npi", shares, heat.reshape(2, 3, 25))
    found = Sharpener(NETWORK).step.load().run(tokens=tokens, heat=heat)["sharpened"]
    assert_allclose(found.reshape(2, 3, 25), expected, atol=1e-5)


def test_the_sentence_nearest_to_the_picture_is_chosen():
    said = l2(normal(2, 3, 20)).astype(np.float32)
    embedding, targets = 7 * said[[0, 1], [2, 0]], 1 + normal(2, 3, 20)
    runner = Grounder(NETWORK, None).step.load()
    found = runner.run(embedding=embedding, sentences=said, targets=targets)
    assert_allclose(found["chosen"][:, 0], targets[[0, 1], [2, 0]], atol=1e-4)
    assert_allclose(found["cosines"][:, 0], np.einsum("npd,nd->np", said, embedding / 7), atol=1e-5)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Main street, St. Johns, Ariz., 1940", ["main street, st. johns, ariz"] * 3),
        ("A crane. Negative LC-8a01; A crane\n", ["a crane", "negative", "negative"]),
        ("One\nTwo\nThree\nFour\n1938", ["one", "two", "three. four"]),
        ("1938/5", ["1938/5"] * 3),
    ],
)
def test_a_caption_is_cut_into_sentences_without_numbers(caption, expected):
    assert sentences(caption) == expected
