"""Checking a model of the user's own, at a tiny size."""

import traceback
from pathlib import Path
from typing import Any

import numpy as np

from scratchnmt.checking.checks import EVERY_OPTION, Check, model_checks
from scratchnmt.checking.gradcheck import SAMPLES, STEP, Probe
from scratchnmt.checking.verdict import GradientError, Report
from scratchnmt.errors import UserError
from scratchnmt.models import ARCHITECTURES, EncoderDecoder, ModelConfig

QUICK = 10
"""Elements of each tensor that are tried before training. `gradcheck` tries all of them."""

LIBRARIES = str(Path(__file__).parents[1]), str(Path(np.__file__).parent)


def checks_in(kind: type[EncoderDecoder], form: dict[str, Any]) -> list[Check]:
    return model_checks(type(kind.__name__, (kind,), {"CHECKS": [form]}))


def own_checks(kind: type[EncoderDecoder]) -> list[Check]:
    """A subclass need not suit every form of its parent, so it inherits only the first."""
    inherited = any(kind.CHECKS is parent.CHECKS for parent in ARCHITECTURES.values())
    return checks_in(kind, kind.CHECKS[0]) if inherited else model_checks(kind)


def judge(check: Check, samples: int = SAMPLES) -> Report:
    """A near miss gets a second try with a smaller step: a tiny model can curve very sharply."""
    for step in STEP, STEP / 10:
        report = Probe(check.kind(*check.arguments), check.inputs, step, samples=samples).report()
        if not report.failures or max(verdict.error for verdict in report.failures) > 1e-3:
            break
    return report


def form_of(kind: type[EncoderDecoder], config: ModelConfig) -> dict[str, Any]:
    """A run's choices, with the sizes of the class's first check. Whole numbers may be large."""
    settings = {name: getattr(config, name) for name in [*EVERY_OPTION, "decoder_input"]}
    settings |= config.own
    choices = {name: value for name, value in settings.items() if type(value) is not int}
    return kind.CHECKS[0] | choices | {"encoder_layers": min(config.encoder_layers, 2)}


def check_model(kind: type[EncoderDecoder], config: ModelConfig) -> None:
    """Refuse a model whose backward pass disagrees with its forward pass."""
    try:
        failures = judge(checks_in(kind, form_of(kind, config))[0], QUICK).failures
    except UserError:
        raise
    except GradientError as error:
        raise UserError(f"The gradients of {kind.__name__} cannot be checked: {error}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)] or frames
        raise UserError(
            f"{kind.__name__} fails at the tiny size at which its gradients are checked. "
            f"{own[-1].filename}, line {own[-1].lineno}: {type(error).__name__}: {error}"
        ) from None
    if failures:
        names = [verdict.tensor.removeprefix("model.") for verdict in failures]
        raise UserError(
            f"{kind.__name__} was not trained, because these gradients are wrong: "
            f"{', '.join(names)}.\n"
            "`scratchnmt gradcheck FILE.py:Class` tells more about each."
        )
