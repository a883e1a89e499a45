import numpy as np

from scratchnmt.checking.checks import X
from scratchnmt.layers import LayerNorm, Weights
from tests.tiny import assert_close, randomised


def test_standardises_each_vector_then_scales_and_shifts_it():
    layer = randomised(LayerNorm(5))
    standard = (X - X.mean(-1, keepdims=True)) / np.sqrt(X.var(-1, keepdims=True) + 1e-5)
    assert_close(layer.forward(X)[0], standard * layer.gain.value + layer.bias.value)


def test_a_constant_vector_gives_the_bias():
    layer = randomised(LayerNorm(5))
    assert_close(layer.forward(np.full((1, 5), 3.0))[0][0], layer.bias.value)


def test_gains_start_at_one_under_uniform_weights():
    layer = LayerNorm(5)
    Weights(layer).initialise(seed=1, uniform=0.1)
    assert (layer.gain.value == 1).all() and 0 < np.abs(layer.bias.value).max() <= 0.1
