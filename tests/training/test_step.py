"""What a step counts, and what warming up leaves alone."""

import numpy as np
import pytest

from scratchnmt.backend import make_key
from scratchnmt.layers import Weights
from scratchnmt.options import Options
from scratchnmt.text.batches import make_batch
from scratchnmt.training.step import make_step
from tests.tiny import SOURCES, TARGETS, tiny_model

BATCH = make_batch(SOURCES, TARGETS)


def tiny_step(**options):
    model = tiny_model()
    weights = Weights(model)
    weights.initialise(seed=0)
    return make_step(model, weights, Options(**options))


def test_a_step_counts_the_updates_that_it_skips():
    step, counts = tiny_step(), []
    for number, scale in enumerate([1, np.nan, np.inf, 1, np.nan], 1):
        step.gradient(BATCH, make_key(0, number), scale)
        step.update(number, 0.01)
        counts.append(step.tally()[2:])
    assert counts == [(0, 0, 0), (0, 1, 1), (0, 2, 2), (0, 2, 0), (0, 3, 1)]
    assert np.isfinite([*step.tally(), *step.optimizer.weights.values]).all()
    step.clear_tally()
    assert step.tally() == (0, 0, 0, 0, 1)


@pytest.mark.parametrize("optimizer", ["adam", "adadelta"])
def test_warming_up_changes_no_bit_of_a_run(optimizer):
    def run(warming):
        step = tiny_step(optimizer=optimizer, weight_decay=0.1, averaging=0.9)
        for number in 1, 2:
            if warming:
                step.warm_up(BATCH, make_key(0))
            step.gradient(BATCH, make_key(0, number), 0.25)
            step.update(number, 0.01)
        rule = step.optimizer
        return np.hstack([step.tally(), rule.weights.values, rule.average, *rule.moments])

    assert np.array_equal(run(True), run(False))
