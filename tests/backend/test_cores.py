"""Work spread over the CPU's cores gives what one core gives."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest

from scratchnmt.backend import CPU, gemm, make_key
from scratchnmt.backend.cores import blas, cores, share_out, side_by_side
from scratchnmt.layers import Weights
from scratchnmt.models import ModelConfig, RDropLoss, build_model
from scratchnmt.text.batches import make_batch
from scratchnmt.training.step import OPTIMIZERS, Step

pytestmark = pytest.mark.skipif(not blas().info(), reason="this BLAS has no threads to take over")


@contextmanager
def on_cores(count):
    with blas().limit(limits=count), CPU.active():
        yield


@pytest.fixture
def everything_is_worth_sharing(monkeypatch):
    monkeypatch.setattr("scratchnmt.backend.multiply.WORTH_A_CORE", 1)


def test_blas_gets_its_threads_back():
    with blas().limit(limits=3):
        with CPU.active(), CPU.active():
            assert cores() == 3 and blas().info()[0]["num_threads"] == 1
        assert cores() == 1 and blas().info()[0]["num_threads"] == 3


def test_tasks_run_at_once_and_divide_the_cores():
    meeting = threading.Barrier(2, timeout=30)

    def task():
        meeting.wait()
        return cores()

    with on_cores(4):
        assert side_by_side([task, task]) == [2, 2] and cores() == 4


def test_an_error_in_another_thread_reaches_the_caller():
    with on_cores(2), np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        side_by_side([lambda: None, lambda: np.ones(1) / 0])


@pytest.mark.parametrize("items", [0, 1, 50])
def test_every_item_is_handed_out_once(items):
    done = []
    with on_cores(3):
        share_out(done.append, range(items), workers=3)
    assert sorted(done) == list(range(items))


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("shape", [(70, 5, 9), (9, 5, 70), (40, 5, 70), (1, 5, 2), (2, 4, 5, 6)])
def test_products(shape, accumulate, everything_is_worth_sharing):
    (*stack, n, k, m), rng = shape, np.random.default_rng(0)
    a, b, out = (rng.normal(size=(*stack, *size)) for size in ((n, k), (k, m), (n, m)))
    expected = a @ b + accumulate * out
    with on_cores(3):
        gemm(a, b, out, accumulate)
    np.testing.assert_allclose(out, expected, atol=1e-12)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_training_steps(optimizer, everything_is_worth_sharing):
    def trained(count):
        model = build_model(ModelConfig(9, 11, embed_size=6, hidden_size=5, dropout=0.2))
        with on_cores(count):
            weights = Weights(model, np.float64)
            weights.initialise(seed=1)
            step = Step(RDropLoss(model, 0.1, 1.0), OPTIMIZERS[optimizer](weights, 1.0, 0.1, 0.9))
            for number in 1, 2, 3:
                batch = make_batch([[4, 5, 6], [7], [8, 4]], [[5], [6, 7, 8], [9, 10]])
                step.gradient(batch, make_key(1, number), 0.5)
                step.update(number, 0.01)
        return weights.values

    np.testing.assert_allclose(trained(3), trained(1), atol=1e-9)
