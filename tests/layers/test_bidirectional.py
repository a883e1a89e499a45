import numpy as np
import pytest

from scratchnmt.checking.checks import LENGTHS, X
from scratchnmt.layers import GRU, LSTM, Bidirectional
from scratchnmt.layers.bidirectional import flipped
from tests.tiny import assert_sentences_match, naive_bidirectional, randomised


@pytest.mark.parametrize("cell", [LSTM, GRU])
def test_the_leftward_pass_starts_at_each_sentences_own_end(cell):
    layer = randomised(Bidirectional(cell, 5, 2))
    assert_sentences_match(
        layer.forward(X, LENGTHS)[0], LENGTHS, lambda row, n: naive_bidirectional(layer, X[:n, row])
    )


def test_flipping_leaves_the_padding_at_the_end():
    x = np.array([[1, 2, 3], [4, 5, 0]]).T[:, :, None]
    assert flipped(x, np.array([3, 2]))[:, :, 0].T.tolist() == [[3, 2, 1], [5, 4, 0]]
