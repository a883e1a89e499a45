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


def test_each_direction_runs_its_own_cell():
    class Silent(GRU):
        def cell(self, a, previous):
            return (0 * previous[0],), None

    layer = Bidirectional(GRU, 5, 2)
    layer.leftward = Silent(5, 2)
    (outputs, _), _ = randomised(layer).forward(X, LENGTHS)
    assert outputs[..., :2].all() and not outputs[..., 2:].any()
