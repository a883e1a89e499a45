"""Loss scaling under fp16."""

import numpy as np
import pytest

from scratchnmt.backend import CPU, make_key
from scratchnmt.text.batches import make_batch
from scratchnmt.training import loss_scale
from scratchnmt.training.state import Progress, read_state, write_state
from tests.backend.test_steps import make_step
from tests.tiny import SOURCES, TARGETS

BATCH = make_batch(SOURCES, TARGETS)


def take(step, weights):
    """A step for each weight of the loss. Returns the powers of two that the scale went through."""
    powers = []
    for number, weight in enumerate(weights, 1):
        step.gradient(BATCH, make_key(1), weight)
        step.update(number, 0.01)
        powers.append(np.log2(step.device.to_host(step.scale.value)).item())
    return powers


def test_scaling_saves_a_gradient_that_fp16_would_lose(open_gpu, monkeypatch):
    def norm(device):
        with device.active():
            take(step := make_step("luong"), [2.0**-27])
            return step.tally().norm

    assert norm(open_gpu("fp16")) == pytest.approx(norm(CPU), rel=5e-3, abs=0)
    monkeypatch.setattr(loss_scale, "FIRST_SCALE", 1)
    assert norm(open_gpu("fp16")) == 0 < norm(CPU)


def test_the_scale_falls_until_nothing_overflows_and_later_tries_again(open_gpu, monkeypatch):
    monkeypatch.setattr(loss_scale, "PATIENCE", 3)
    gpu = open_gpu("fp16")
    with gpu.active():
        step = make_step("plain")
        before = gpu.to_host(step.optimizer.weights.values)
        assert take(step, [1e6, 1e6]) == [15, 14]
        assert np.array_equal(before, gpu.to_host(step.optimizer.weights.values))
        assert take(step, [0.01] * 4 + [1e6] + [0.01] * 3) == [14, 14, 15, 15, 14, 14, 14, 15]
        assert step.tally()[2:] == (3, 0, 0)  # overflows, which are no sign of divergence


def test_a_gradient_that_no_scale_can_save_counts_as_skipped(open_gpu):
    with open_gpu("fp16").active():
        step = make_step("plain")
        assert take(step, [np.nan] * 19)[-5:] == [1, 0, 0, 0, 0]
        assert step.tally()[2:] == (16, 3, 3)


def test_a_warm_up_leaves_the_scale_alone(open_gpu):
    with open_gpu("fp16").active():
        take(step := make_step("plain"), [1e6, 0.01])
        before = step.tally()
        step.warm_up(BATCH, make_key(1))
        assert (step.scale.save(), step.tally()) == ([2**15, 1], before)


@pytest.mark.parametrize(
    ("saved_in", "resumed_in", "powers"),
    [("fp16", "fp16", [15]), ("fp16", "fp32", [0]), ("fp32", "fp16", [16])],
)
def test_a_state_resumes_in_any_precision(emulated, tmp_path, saved_in, resumed_in, powers):
    with emulated(saved_in).active():
        take(step := make_step("plain"), [1e6])
        write_state(tmp_path / "state", step.optimizer, Progress(step=1), step.scale)
    with emulated(resumed_in).active():
        step = make_step("plain")
        assert read_state(tmp_path / "state", step.optimizer, step.scale) == Progress(step=1)
        assert take(step, [0.01]) == powers
