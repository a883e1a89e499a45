"""Marian, T5 and adapters are traced whole, and the kernels compute what NumPy does."""

import numpy as np
import pytest

from scratchnmt.backend import CPU, make_key
from scratchnmt.checking.checks import tiny_config
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.layers import Weights
from scratchnmt.models import T5, Marian
from scratchnmt.options import Options
from scratchnmt.text.batches import make_batch
from scratchnmt.training.adapters import Adapters
from scratchnmt.training.step import make_step

SOURCES, TARGETS = [[4, 5, 6, 5, 4], [6, 4]], [[4, 5, 5], [5]]


def step_and_search(device, kind, rank):
    with device.active():
        model = kind(tiny_config(kind, **kind.CHECKS[rank > 0], tie_embeddings=True))
        rng, parameters = np.random.default_rng(0), model.parameters().items()
        tensors = {name: rng.uniform(-1, 1, each.value.shape) for name, each in parameters}
        adapters = Adapters(model, rank) if rank else None
        weights = Weights(model)
        weights.initialise(1, 1.0)
        (adapters or weights).load(tensors)
        make_step(model, weights, Options()).gradient(make_batch(SOURCES, TARGETS), make_key(1), 1)
        found = BeamSearch([model], 2, 9.0).run(SOURCES, [6, 6])
        return device.to_host(weights.grads), [best[0].log_probability for best in found]


@pytest.mark.parametrize(("kind", "rank"), [(Marian, 0), (T5, 2)])
def test_a_step_and_a_search_are_traced_whole(fusing, kind, rank):
    for found, expected in zip(
        step_and_search(fusing, kind, rank), step_and_search(CPU, kind, rank)
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)
    assert not fusing.untraced
