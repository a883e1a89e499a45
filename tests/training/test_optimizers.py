"""The updates against their textbook formulas."""

import numpy as np
import pytest

from scratchnmt.layers import Linear, Weights
from scratchnmt.training.optimizers import Adadelta, Adam
from tests.tiny import assert_close

RATE = 0.05
both_rules = pytest.mark.parametrize("rule", [Adam, Adadelta])


def weights_of(layer):
    weights = Weights(layer, np.float64)
    weights.initialise(seed=0)
    return weights


def textbook(rule, g, first, second, step):
    """The direction of an update, and the two moments after it."""
    if rule is Adam:
        m, v = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
        return m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8), m, v
    squares = 0.95 * first + 0.05 * g**2
    delta = np.sqrt(second + 1e-6) / np.sqrt(squares + 1e-6) * g
    return delta, squares, 0.95 * second + 0.05 * delta**2


def update(optimizer, gradient, step):
    optimizer.weights.grads[...] = gradient
    optimizer.update(optimizer.settings(step, RATE))


@both_rules
@pytest.mark.parametrize(
    ("clip", "decay", "averaging"), [(0, 0, 0), (100, 0, 0), (0, 0.3, 0), (100, 0.3, 0.3)]
)
def test_updates_follow_the_formulas(rule, clip, decay, averaging):
    weights, rng = weights_of(Linear(300, 250)), np.random.default_rng(0)
    optimizer = rule(weights, clip, decay, averaging)
    w, average, first, second = weights.values.copy(), weights.values.copy(), 0, 0
    for step, size in enumerate([1, 1e-8, 0.1, 10, 0, 1, 0.01, 1], 1):  # sizes from 1 are clipped
        g = rng.standard_normal(len(w)) * size
        update(optimizer, g, step)
        norm = np.linalg.norm(g)
        clipped = g * min(1, clip / (norm + 1e-6)) if clip else g
        direction, first, second = textbook(rule, clipped, first, second, step)
        w = w - RATE * decay * w - RATE * direction
        assert_close(optimizer.norm, [norm], 1e-9)
        assert_close(weights.values, w)
        assert not weights.grads.any()
        if averaging:
            keep = min(averaging, (step - 1) / (step + 8))
            average = keep * average + (1 - keep) * w
            assert_close(optimizer.average, average)


@both_rules
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_is_cleared_and_changes_nothing(rule, bad):
    weights = weights_of(Linear(3, 2))
    optimizer = rule(weights, 1.0, weight_decay=0.1, averaging=0.9)
    update(optimizer, 1.0, 1)
    state = weights.values, optimizer.moments, optimizer.average
    before = [array.copy() for array in state]
    update(optimizer, np.where(np.arange(len(weights.grads)) == 2, bad, 1), 2)
    assert all(map(np.array_equal, state, before))
    assert not weights.grads.any()


def test_flushing_zeroes_only_the_tiny_moments():
    optimizer = Adam(weights_of(Linear(3, 2)), 0)
    optimizer.moments[:, :4] = [1e-30, -1e-30, 1e-20, -1e-20]
    optimizer.flush()
    assert optimizer.moments[:, :4].tolist() == [[0, 0, 1e-20, -1e-20]] * 2
