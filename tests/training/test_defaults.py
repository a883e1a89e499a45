"""Dropout follows the epochs that a budget buys, and a run says when it has ended too soon."""

import logging
import shlex

import pytest

from scratchnmt.options import Options
from scratchnmt.training.config.presets import SMALL
from scratchnmt.training.config.sizing import for_few_epochs
from tests.runs import FLUENT, command, train


@pytest.mark.parametrize(
    ("pairs", "budget", "device", "expected"),
    [
        (169_000, {}, "cpu", (0.05, 0.0)),
        (169_000, {}, "gpu", ()),
        (169_000, {"max_minutes": 0, "max_epochs": 1}, "gpu", (0.0, 0.0)),
        (169_000, {"max_minutes": 0, "max_epochs": 0, "max_steps": 9600}, "cpu", (0.2, 0.1)),
        (27_000, {"max_epochs": 1}, "cpu", ()),
    ],
)
def test_dropout_follows_the_epochs(pairs, budget, device, expected):
    chosen = for_few_epochs(Options(**SMALL | budget), pairs, 1_500_000, device)
    assert tuple(chosen.values()) == expected


def test_a_run_that_ends_while_improving_gives_a_command_that_goes_on(tmp_path, caplog):
    caplog.set_level(logging.INFO, "scratchnmt")
    train(tmp_path / "run", **FLUENT | {"max_steps": 30, "valid_every": 10})
    (advice,) = (line for line in caplog.messages if "still falling" in line)
    result = command(*shlex.split(advice.partition(": scratchnmt ")[2].replace("\\", "/")))
    assert "Trained 60 steps" in result.stderr
