import numpy as np
import pytest

from scratchnmt.checking.checks import LENGTHS, X, noise
from scratchnmt.layers import GRU, LSTM
from tests.tiny import assert_close, assert_sentences_match, naive_sequence, randomised

pytestmark = pytest.mark.parametrize("cell", [LSTM, GRU])


def test_starts_from_the_initial_state(cell):
    layer, initial = randomised(cell(5, 2)), noise(cell.STATES, 3, 2)
    assert_sentences_match(
        layer.forward(X, LENGTHS, initial)[0],
        LENGTHS,
        lambda row, length: naive_sequence(layer, X[:length, row], initial[:, row]),
    )


def test_columns_fed_step_by_step_act_like_the_rest_of_the_input(cell):
    whole, split = randomised(cell(5, 2)), randomised(cell(3, 2, fed=2))
    state, outputs = np.zeros((cell.STATES, 3, 2)), []
    for wx, fed in zip(split.project(X[:, :, :3]), X[:, :, 3:]):
        state, _ = split.step(wx, state, fed)
        outputs.append(state[0])
    assert_close(outputs, whole.forward(X, LENGTHS)[0][0])


def test_huge_inputs_do_not_overflow_in_float32(cell):
    layer = randomised(cell(5, 2), dtype=np.float32)
    with np.errstate(over="raise", invalid="raise"):
        (outputs, _), _ = layer.forward(np.float32(X * 1e4), LENGTHS)
    assert outputs.dtype == np.float32
    assert np.abs(outputs).max() <= 1
