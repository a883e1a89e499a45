import numpy as np
import pytest

from scratchnmt.checking.checks import LENGTHS, X, noise
from scratchnmt.layers import AdditiveAttention, Attention
from tests.tiny import assert_attends, assert_close, randomised


def test_scores_are_unscaled_dot_products_and_padding_gets_no_weight():
    assert_attends(randomised(Attention(5, 2)), noise(6, 3, 2), X, LENGTHS, np.dot)


def test_huge_scores_pick_one_state_without_overflow():
    with np.errstate(over="raise", invalid="raise"):
        _, (_, cache) = randomised(Attention(5, 2)).forward(noise(6, 3, 2) * 1e6, X, LENGTHS)
    assert_close(cache.alpha.max(axis=-1), np.ones((6, 3)))


@pytest.mark.parametrize("kind", [Attention, AdditiveAttention])
def test_the_hypotheses_of_a_sentence_share_its_memory(kind):
    layer, queries = randomised(kind(5, 2)), noise(6, 2)
    contexts, _ = layer.step(queries, layer.remember(X, LENGTHS))
    expected, _ = layer.forward(queries[None], X.repeat(2, axis=1), LENGTHS.repeat(2))
    assert_close(contexts, expected[0])
