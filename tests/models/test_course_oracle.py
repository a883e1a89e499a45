"""The `luong` model against numbers from a PyTorch solution of the course's assignment."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from scratchnmt.backend import make_key
from scratchnmt.course.names import COURSE_NAMES
from scratchnmt.layers import Weights
from scratchnmt.models import Loss, ModelConfig, build_model
from scratchnmt.text.batches import make_batch
from scratchnmt.training.optimizers import Adam
from scratchnmt.training.step import Step
from tests.tiny import assert_close, log_likelihoods

ORACLE = Path(__file__).parents[1] / "data" / "course-oracle"
EXPECTED = json.loads((ORACLE / "expected.json").read_text())
PAIRS = EXPECTED["source"], EXPECTED["target"]
COUNT = len(EXPECTED["source"])


def read(name):
    tensors = load_file(ORACLE / f"{name}.safetensors")
    return {COURSE_NAMES[course_name]: tensor for course_name, tensor in tensors.items()}


@pytest.fixture
def step():
    config = ModelConfig(17, 13, "luong", EXPECTED["embed_size"], EXPECTED["hidden_size"])
    model = build_model(config)
    weights = Weights(model, np.float64)
    weights.load(read("weights"))
    return Step(Loss(model), Adam(weights, EXPECTED["adam"]["clip_norm"]))


def test_log_likelihoods(step):
    assert_close(log_likelihoods(step.loss.model, *PAIRS), EXPECTED["log_likelihood"], 1e-9)


def test_every_gradient(step):
    step.gradient(make_batch(*PAIRS), make_key(0), 1 / COUNT)
    parameters, expected = step.loss.model.parameters(), read("gradients")
    assert parameters.keys() == expected.keys()
    for name, gradient in expected.items():
        assert_close(parameters[name].grad, gradient, 1e-9 * min(1, np.abs(gradient).max()))


def test_twenty_steps_of_adam_with_clipping(step):
    assert len(EXPECTED["adam"]["steps"]) == 20
    for number, expected in enumerate(EXPECTED["adam"]["steps"], 1):
        step.clear_tally()
        step.gradient(make_batch(*PAIRS), make_key(0, number), 1 / COUNT)
        step.update(number, EXPECTED["adam"]["lr"])
        assert_close(step.tally().loss / COUNT, expected["loss"], 1e-9)
        assert_close(step.tally().norm, expected["gradient_norm"], 1e-9)
