"""What each exercise asks of a file. Our answers are ready before any of the file's code runs."""

import copy
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.checking.checks import CHECKS, Check
from scratchnmt.checking.gradcheck import Probe, reals
from scratchnmt.checking.verdict import GradientError
from scratchnmt.layers import Layer
from scratchnmt.study.grading.cases import CASES, Case
from scratchnmt.study.grading.marks import Mark, gradient_marks, value_mark
from scratchnmt.study.grading.nudges import watching_for_nudges
from scratchnmt.study.practice import FORWARD, find_exercise

PACKAGE = Path(__file__).parents[2]


class WrongForward(GradientError):
    """A backward pass proves nothing if the forward pass is no longer the layer's."""


class Task(NamedTuple):
    wanted: str  # the class or function that the file must define
    worth: int  # in marks
    mark: Callable[[Any], list[Mark]]


def with_our_weights(kind: Any, check: Check, ours: Probe) -> Probe:
    probe = check._replace(kind=kind).probe()
    for name, parameter in ours.parameters.items():
        shape = parameter.value.shape
        if name not in probe.parameters or probe.tensors[name].shape != shape:
            raise GradientError(f"The layer must keep its parameter {name}, of shape {shape}.")
        probe.tensors[name][...] = parameter.value
    return probe


def unpadded(output: Array, ours: Probe) -> Array | bool:
    """False where an output stands over padding. Nothing reads it there, so any value will do."""
    lengths = inspect.signature(ours.layer.forward).bind(*ours.inputs).arguments.get("lengths")
    if lengths is None or output.ndim != 3 or output.shape[:2] != (lengths.max(), len(lengths)):
        return True
    return np.arange(len(output))[:, None, None] < lengths[:, None]


def layer_task(name: str, check: Check) -> Task:
    ours = check.probe()
    outputs = reals(ours.forward()[0])
    labels = ["y"] if len(outputs) == 1 else [f"y.{n}" for n in range(len(outputs))]
    forward_name = name.removesuffix(FORWARD) + FORWARD

    def mark(kind: Any) -> list[Mark]:
        probe = with_our_weights(kind, check, ours)
        theirs = reals(probe.forward()[0])
        if len(theirs) != len(outputs):
            raise WrongForward(f"forward must return {len(outputs)} arrays, and then its cache.")
        values = [
            value_mark(forward_name, check.variant, label, y, wanted, unpadded(wanted, ours))
            for label, y, wanted in zip(labels, theirs, outputs)
        ]
        if name == forward_name:
            return values
        if wrong := [value.complaint for value in values if not value.ok]:
            raise WrongForward(f"forward no longer computes {check.kind.__name__}. {wrong[0]}")
        with watching_for_nudges(probe.parameters):
            probe.backward(0.0)
        return gradient_marks(name, check.variant, probe.report())

    return Task(check.kind.__name__, len(outputs if name == forward_name else ours.tensors), mark)


def function_marks(name: str, case: Case, function: Any) -> list[Mark]:
    results = function(*copy.deepcopy(case.arguments))
    if not isinstance(results, tuple | list) or len(results) != len(case.answers):
        raise GradientError(f"{name} must return {', '.join(case.answers)}, in that order.")
    return [
        value_mark(name, case.variant, tensor, theirs, ours)
        for theirs, (tensor, ours) in zip(results, case.answers.items())
    ]


def tasks(name: str) -> Iterator[Task]:
    if find_exercise(name).is_layer:
        yield from (layer_task(name, check) for check in CHECKS[name.removesuffix(FORWARD)])
    else:
        for case in CASES[name]():
            yield Task(name, len(case.answers), partial(function_marks, name, case))


def answer_test(name: str) -> Callable[[CodeType], bool]:
    """A test of whether a function is the package's own answer to an exercise."""
    exercise = find_exercise(name)
    if not exercise.is_layer:
        folders = tuple(
            str(PACKAGE / part) for part in ("models", "decoding", "training", "course")
        )
        return lambda code: code.co_filename.startswith(folders)
    family = CHECKS[name.removesuffix(FORWARD)][0].kind.__mro__
    files = {str(exercise.path), *map(inspect.getfile, family[: family.index(Layer)])}
    word = "forward" if name.endswith(FORWARD) else "backward"
    return lambda code: code.co_filename in files and word in code.co_name
