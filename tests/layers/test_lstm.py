import numpy as np

from scratchnmt.checking.checks import LENGTHS, X
from scratchnmt.layers import LSTM, Weights
from tests.tiny import assert_close, assert_sentences_match, naive_sequence, randomised


def test_matches_the_equations_one_sentence_at_a_time():
    layer = randomised(LSTM(5, 2))
    assert_sentences_match(
        layer.forward(X, LENGTHS)[0], LENGTHS, lambda row, n: naive_sequence(layer, X[:n, row])
    )


def test_an_open_forget_gate_and_a_shut_input_gate_keep_the_cell():
    layer, initial = LSTM(5, 1), np.full((2, 3, 1), 0.7)
    Weights(layer, np.float64)
    layer.bias_ih.value[:] = [-50, 50, 1, 0]
    (_, (_, c)), _ = layer.forward(X, LENGTHS, initial)
    assert_close(c, initial[1])


def test_starts_with_a_bias_on_the_forget_gate_only():
    layer = LSTM(5, 2)
    Weights(layer).initialise(seed=0)
    assert (layer.bias_ih.value + layer.bias_hh.value).tolist() == [0, 0, 1, 1, 0, 0, 0, 0]
