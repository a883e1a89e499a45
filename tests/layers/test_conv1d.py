import pytest

from scratchnmt.checking.checks import LENGTHS, X
from scratchnmt.layers import Conv1d
from tests.tiny import assert_close, randomised

OFFSETS = {1: [0], 2: [0, 1], 3: [-1, 0, 1], 4: [-1, 0, 1, 2], 7: [-3, -2, -1, 0, 1, 2, 3]}


@pytest.mark.parametrize("width", OFFSETS)
def test_sums_over_the_neighbours_inside_the_sentence(width):
    layer = randomised(Conv1d(5, 2, width))
    y, _ = layer.forward(X, LENGTHS)
    for row, length in enumerate(LENGTHS):
        for t in range(length):
            expected = layer.bias.value + sum(
                layer.weight.value[:, :, k] @ X[t + offset, row]
                for k, offset in enumerate(OFFSETS[width])
                if 0 <= t + offset < length
            )
            assert_close(y[t, row], expected)
