import numpy as np

from scratchnmt.checking.checks import IDS
from scratchnmt.layers import Embedding
from tests.tiny import assert_close, randomised


def test_equals_a_product_with_one_hot_vectors():
    layer = randomised(Embedding(6, 2, scale=1.5))
    assert_close(layer.forward(IDS)[0], 1.5 * np.eye(6)[IDS] @ layer.weight.value)


def test_a_repeated_id_collects_every_gradient():
    layer = randomised(Embedding(4, 1))
    layer.backward(np.array([[1.0], [10.0], [100.0]]), np.array([2, 0, 2], np.int32))
    assert layer.weight.grad.ravel().tolist() == [10, 0, 101, 0]
