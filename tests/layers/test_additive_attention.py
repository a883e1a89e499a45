import numpy as np

from scratchnmt.checking.checks import LENGTHS, X, noise
from scratchnmt.layers import AdditiveAttention
from tests.tiny import assert_attends, randomised


def test_scores_come_from_one_hidden_layer_and_padding_gets_no_weight():
    layer = randomised(AdditiveAttention(5, 2))
    assert_attends(
        layer, noise(6, 3, 2), X, LENGTHS, lambda query, key: layer.v.value @ np.tanh(query + key)
    )
