import numpy as np

from scratchnmt.checking.checks import LENGTHS, X, noise
from scratchnmt.layers import GRU
from tests.tiny import assert_close, assert_sentences_match, naive_sequence, randomised


def test_applies_the_reset_gate_after_the_recurrent_product():
    layer = randomised(GRU(5, 3))
    result, _ = layer.forward(X, LENGTHS)
    assert_sentences_match(result, LENGTHS, lambda row, n: naive_sequence(layer, X[:n, row]))


def test_a_saturated_update_gate_copies_the_state():
    layer, initial = randomised(GRU(5, 1)), noise(1, 3, 1)
    layer.bias_ih.value[1] = 100
    assert_close(layer.forward(X, LENGTHS, initial)[0][0], np.repeat(initial, len(X), axis=0))
