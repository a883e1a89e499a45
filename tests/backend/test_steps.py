"""Whole training steps and searches, against the CPU's."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

from scratchnmt.backend import CPU, make_key
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.decoding.sampling import Sampler
from scratchnmt.decoding.scoring import attention, log_likelihoods
from scratchnmt.layers import Weights
from scratchnmt.models import Loss, ModelConfig, RDropLoss, build_model
from scratchnmt.text.batches import make_batch
from scratchnmt.training.optimizers import Adam
from scratchnmt.training.step import Step
from tests.tiny import FORMS, SOURCES, TARGETS, tiny_model

ARCHITECTURES = ["luong", "plain", "bahdanau", "transformer"]
TOLERANCE = {"fp32": 1e-4, "tf32": 5e-3, "fp16": 5e-3, "bf16": 1e-2}


def random_batches(vocabulary, rows, longest):
    """Three batches of synthetic pairs: sentences and their reversals."""
    rng = np.random.default_rng(0)
    for count, length in (rows, longest), (rows - 1, longest // 2), (rows, longest):
        sources = [rng.integers(3, vocabulary, rng.integers(1, length + 1)) for _ in range(count)]
        yield sources, [source[::-1] for source in sources]


class Size(NamedTuple):
    vocabulary: int
    embedding: int
    hidden: int
    rows: int
    longest: int
    rate: float


TINY = Size(9, 6, 7, 4, 7, 3e-3)
LARGE = Size(96, 48, 32, 8, 8, 1e-3)
"""Multiples of 8, so that a card uses its tensor cores."""


@pytest.fixture
def size(request):
    return LARGE if request.node.get_closest_marker("gpu") else TINY


@pytest.fixture
def sampled(request, arch, precision):
    """The emulator is slow, so only a card tries every precision with every architecture."""
    own = dict(zip(ARCHITECTURES, ["bf16", "tf32", "fp32", "fp16"]))[arch]
    if precision != own and not request.node.get_closest_marker("gpu"):
        pytest.skip("Only on a card.")


def make_step(form, size=TINY, dtype=np.float32, dropout=0.0):
    sizes = {"embed_size": size.embedding, "hidden_size": size.hidden}
    config = ModelConfig(size.vocabulary, size.vocabulary, dropout=dropout, **FORMS[form] | sizes)
    model = build_model(config)
    weights = Weights(model, dtype)
    weights.initialise(seed=0)
    loss = RDropLoss(model, 0.1, 2.0) if form.endswith("options") else Loss(model)
    return Step(loss, Adam(weights, clip_norm=3.0, weight_decay=0.1, averaging=0.9))


def trajectory(device, form, size, steps, **settings):
    """The loss of each five steps, and the last weights with their average."""
    batches = itertools.cycle(random_batches(size.vocabulary, size.rows, size.longest))
    with device.active():
        step, losses = make_step(form, size, **settings), []
        for number in range(1, steps + 1):
            step.gradient(make_batch(*next(batches), device.bucket), make_key(1, number), 2**-6)
            step.update(number, size.rate)
            if number % 5 == 0:
                losses.append(step.tally().loss)
                step.clear_tally()
        buffers = step.optimizer.weights.values, step.optimizer.average
        return np.array(losses), np.array([device.to_host(buffer) for buffer in buffers])


@pytest.mark.parametrize("form", FORMS)
def test_steps_in_float64_are_the_cpus(gpu, form, size):
    runs = (
        trajectory(device, form, size, 5, dtype=np.float64, dropout=0.3) for device in (gpu, CPU)
    )
    for found, expected in zip(*runs):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_thirty_steps_without_dropout_follow_the_cpus_loss(
    sampled, open_gpu, arch, precision, size
):
    runs = (trajectory(device, arch, size, 30)[0] for device in (open_gpu(precision), CPU))
    found, expected = runs
    assert expected[-1] < 0.97 * expected[2]  # these two took the same batches
    np.testing.assert_allclose(found, expected, rtol=TOLERANCE[precision])


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_graph_changes_no_bit(sampled, open_gpu, arch, precision, size):
    recording, eager = open_gpu(precision), open_gpu(precision)
    eager.graphs = False
    runs = (trajectory(gpu, f"{arch}-options", size, 5, dropout=0.3) for gpu in (recording, eager))
    for found, expected in zip(*runs):
        assert np.array_equal(found, expected)
    assert recording.graphs


def test_a_replay_skips_a_gradient_that_is_not_finite(gpu):
    with gpu.active():
        step, seen = make_step("plain"), []
        for number, scale in enumerate([1, 1, 1, np.inf, np.nan, 1], 1):
            step.gradient(make_batch(SOURCES, TARGETS), make_key(1), scale)
            step.update(number, 0.01)
            seen.append((gpu.to_host(step.optimizer.weights.values), step.tally()))
    weights, tallies = zip(*seen)
    assert np.array_equal(weights[2], weights[4]) and not np.array_equal(weights[4], weights[5])
    assert np.isfinite(weights[5]).all() and np.isfinite(tallies).all()
    assert [tally[3:] for tally in tallies[2:]] == [(0, 0), (1, 1), (2, 2), (2, 0)]


@pytest.mark.parametrize("forms", [*zip(ARCHITECTURES), ("luong-options", "plain")], ids="+".join)
def test_searching_sampling_and_scoring_are_the_cpus(gpu, forms):
    def decode(device):
        with device.active():
            models, limits = [tiny_model(form) for form in forms], [5, 2, 4, 3]
            rngs = [np.random.default_rng(seed) for seed in range(4)]
            found = BeamSearch(models, 3, 1.0, n_best=2).run(SOURCES, limits)
            found += Sampler(models, top_p=0.9).run(SOURCES, limits, rngs)
            hypotheses = [hypothesis for best in found for hypothesis in best]
            weights = attention(models, SOURCES, TARGETS)
            links = weights and [alpha.argmax(axis=1).tolist() for alpha in weights]
            exact = [h.ids for h in hypotheses], links
            return exact, [
                *(h.score for h in hypotheses),
                *log_likelihoods(models, SOURCES, TARGETS),
            ]

    (found, found_scores), (expected, expected_scores) = decode(gpu), decode(CPU)
    assert found == expected and gpu.graphs
    np.testing.assert_allclose(found_scores, expected_scores, rtol=1e-10, equal_nan=False)
