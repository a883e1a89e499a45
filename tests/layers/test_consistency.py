import numpy as np

from scratchnmt.checking.checks import IDS, X, noise
from scratchnmt.layers import Consistency
from tests.tiny import assert_close, softmax

TARGETS = IDS.repeat(2, axis=1)


def test_is_the_mean_of_both_divergences_and_ignores_padding():
    logits = noise(4, 6, 5)
    p, q = softmax(logits[:, 0::2]), softmax(logits[:, 1::2])
    expected = ((p * np.log(p / q)).sum(axis=-1) + (q * np.log(q / p)).sum(axis=-1)) / 2
    assert_close(Consistency().forward(logits, TARGETS)[0], expected * (IDS != 0))


def test_equal_predictions_cost_nothing_whatever_their_offset():
    logits = X.repeat(2, axis=1)
    logits[:, 1::2] += 3
    losses, slopes = Consistency().forward(logits, TARGETS)
    assert_close(losses, np.zeros(IDS.shape))
    assert_close(slopes, np.zeros_like(slopes))
