import numpy as np
import pytest

from scratchnmt.checking.checks import noise
from scratchnmt.layers import CrossEntropy
from tests.tiny import assert_close, softmax


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("vocabulary", [5, 20_000])  # the larger is cut into several blocks
def test_matches_the_definition_and_ignores_padding(smoothing, vocabulary):
    logits, targets = noise(4, 2, vocabulary), np.array([[4, 2], [1, 3], [2, 0], [0, 0]], np.int32)
    one_hot = np.arange(vocabulary) == targets[..., None]
    q, p = (1 - smoothing) * one_hot + smoothing / vocabulary, softmax(logits)
    layer, counted = CrossEntropy(smoothing), targets != 0
    losses, cache = layer.forward(logits, targets)
    assert_close(losses, -(q * np.log(p)).sum(axis=-1) * counted)
    assert_close(layer.backward(np.ones((4, 2)), cache), (p - q) * counted[..., None])


def test_huge_logits_give_the_exact_loss_in_float32():
    logits = np.float32([[0, 5000, -5000], [0, 5000, -5000]])
    with np.errstate(all="raise"):
        losses, _ = CrossEntropy().forward(logits, np.int32([1, 2]))
    assert losses.tolist() == [0, 10_000]


def test_transposed_logits_give_the_gradient_that_contiguous_ones_give():
    logits, targets = noise(3, 4, 5).swapaxes(0, 1), np.ones((4, 3), np.int32)
    gradients = [
        CrossEntropy().backward(np.ones((4, 3)), CrossEntropy().forward(z, targets)[1])
        for z in (logits.copy(), logits)
    ]
    assert_close(*gradients)


def test_any_class_or_none_may_be_the_one_that_is_ignored():
    targets = np.array([0, 1, -100], np.int32)
    losses, _ = CrossEntropy(ignore_index=-100).forward(np.zeros((3, 4)), targets)
    assert_close(losses, [np.log(4), np.log(4), 0])
    losses, _ = CrossEntropy(ignore_index=None).forward(np.zeros((2, 4)), targets[:2])
    assert_close(losses, [np.log(4)] * 2)
