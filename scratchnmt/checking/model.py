"""Checking a whole model at a tiny size: its gradients, its search, and any idle weights."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import CPU
from scratchnmt.backend.fusion.guards import Guard
from scratchnmt.checking.checks import EVERY_OPTION, KEY, LONG_BATCH, Check, model_checks
from scratchnmt.checking.gradcheck import SAMPLES, STEP, Probe
from scratchnmt.checking.search import search_fault
from scratchnmt.checking.verdict import GradientError, Report
from scratchnmt.errors import UserError
from scratchnmt.models import ARCHITECTURES, EncoderDecoder, ModelConfig

log = logging.getLogger("scratchnmt")

QUICK = 10
"""Elements of each tensor that are tried on long sentences, to name the wrong gradients."""

LIBRARIES = str(Path(__file__).parents[1]), str(Path(np.__file__).parent)

_passed: dict[tuple[type, str], Guard] = {}  # in this process, and until their code is patched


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


class Findings(NamedTuple):
    report: Report | None  # of the long sentences, if a gradient is wrong there
    search: str | None  # how the search differs from training, if it does
    unused: list[str]  # the parameters that the loss does not depend on


def examine(check: Check) -> Findings:
    """What long sentences show. A model that is right takes a few passes, and no more."""
    check = check._replace(inputs=(LONG_BATCH, KEY))
    probe = check.probe()
    model, report = probe.layer.model, None if probe.passes_quickly() else judge(check, QUICK)
    if report and report.failures:
        return Findings(report, None, [])
    unused = [name for name, gradient in probe.backward(0.0).items() if not gradient.any()]
    if model.config.decoder_input == "context":  # which is meant never to read the target
        unused = [name for name in unused if not name.startswith("model.target_words.")]
    with CPU.active():
        fault = search_fault(model, LONG_BATCH)
    return Findings(None, fault, [name.removeprefix("model.") for name in unused])


def about_unused(names: list[str]) -> str:
    return (
        f"The loss does not depend on these parameters, which will never learn: {', '.join(names)}."
    )


@contextmanager
def at_tiny_size(kind: type[EncoderDecoder]) -> Iterator[None]:
    """Turn a crash into a message that names the user's line."""
    try:
        yield
    except UserError:
        raise
    except GradientError as error:
        raise UserError(f"The gradients of {kind.__name__} cannot be checked: {error}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)] or frames
        raise UserError(
            f"{kind.__name__} fails at the tiny size at which it is checked. "
            f"{own[-1].filename}, line {own[-1].lineno}: {type(error).__name__}: {error}"
        ) from None


def try_out(kind: type[EncoderDecoder], config: ModelConfig) -> None:
    """Refuse a model whose two passes do not even run."""
    with at_tiny_size(kind):
        checks_in(kind, form_of(kind, config))[0].probe().backward(0.0)


def check_model(kind: type[EncoderDecoder], config: ModelConfig) -> None:
    """Refuse a model whose backward pass, or whose search, disagrees with its forward pass."""
    form = form_of(kind, config)
    if (guard := _passed.get((kind, repr(form)))) and guard.holds():
        return
    with at_tiny_size(kind):
        report, search, unused = examine(check := checks_in(kind, form)[0])
    if report:
        names = [verdict.tensor.removeprefix("model.") for verdict in report.failures]
        target = config.arch if config.arch in ARCHITECTURES else "FILE.py:Class"
        raise UserError(
            f"{kind.__name__} was not trained, because these gradients are wrong: "
            f"{', '.join(names)}.\n`scratchnmt gradcheck {target}` tells more about each."
        )
    if search:
        raise UserError(f"{kind.__name__} was not trained, because {search}.")
    if unused:
        log.warning("%s", about_unused(unused))
    else:
        _passed[kind, repr(form)] = Guard(check)
