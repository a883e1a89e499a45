import numpy as np
import pytest

from scratchnmt.checking.checks import noise
from scratchnmt.layers import Linear
from tests.tiny import assert_close, randomised


@pytest.mark.parametrize("shape", [(5,), (3, 5), (4, 3, 5), (100, 5)])
def test_maps_each_vector_on_the_last_axis(shape):
    layer, x = randomised(Linear(5, 2)), noise(*shape)
    expected = np.einsum("oi,...i->...o", layer.weight.value, x) + layer.bias.value
    assert_close(layer.forward(x)[0], expected)


def test_without_a_bias_zero_maps_to_zero():
    layer = randomised(Linear(5, 2, bias=False))
    assert list(layer.parameters()) == ["weight"]
    assert not layer.forward(np.zeros((3, 5)))[0].any()


def test_backward_with_many_rows():
    """Products of more than a few rows take another path through `gemm`."""
    layer, x, dy = randomised(Linear(70, 80)), noise(100, 70), noise(100, 80)
    for _ in range(2):
        assert_close(layer.backward(dy, x), dy @ layer.weight.value)
    assert_close(layer.weight.grad, 2 * dy.T @ x)
