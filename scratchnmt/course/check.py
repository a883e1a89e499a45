"""`check-course`: judging a recording of a student's model.

A trial passes if its scores are ours, however they were computed. Only when they are not do we
look inside, for the first value that departs.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.course.comparison import Comparison, agrees, fitted
from scratchnmt.course.finding import Finding, departure, excerpts, first_departure, stopped
from scratchnmt.course.mistakes import KEPT, NEGLIGIBLE, H, parts_of_u, step_output
from scratchnmt.course.names import COURSE_NAMES
from scratchnmt.course.recording import (
    COMBINE,
    CONFIG,
    CONV,
    KEYS,
    LAYERS,
    SOURCE,
    TARGET,
    VOCAB,
    Recording,
    Run,
)
from scratchnmt.course.reference import Reference
from scratchnmt.course.weights import oracle
from scratchnmt.models import build_model
from scratchnmt.text.ids import PAD

PATHS = [
    # The equation, the value, the call that takes it, which input that is, and where it comes from.
    (11, "O_t", VOCAB, 0, COMBINE),
    (1, "the source's embedding", CONV, 0, SOURCE),
    (1, "the convolution's output", "encoder", 0, CONV),
    (3, "the encoder's last hidden state", "h_projection", 0, "encoder"),
    (4, "the encoder's last cell", "c_projection", 0, "encoder"),
    (5, "o_prev", "decoder", 0, COMBINE),
    (5, "Y_t", "decoder", 0, TARGET),
    (5, "the decoder's hidden state", "decoder", 1, "decoder"),
    (5, "the decoder's cell", "decoder", 2, "decoder"),
    (3, "the decoder's first hidden state", "decoder", 1, "h_projection"),
    (4, "the decoder's first cell", "decoder", 2, "c_projection"),
    (6, "enc_hiddens", KEYS, 0, "encoder"),
    (6, "enc_hiddens_proj", "softmax", 0, KEYS),
    (6, "dec_hidden", "softmax", 0, "decoder"),
    (8, "alpha_t", COMBINE, 0, "softmax"),
    (8, "enc_hiddens", COMBINE, 0, "encoder"),
    (9, "dec_hidden", COMBINE, 0, "decoder"),
]
"""The ways by which the gradient must flow back."""


class Diagnosis(NamedTuple):
    finding: Finding | None
    passed: list[str]  # the trials
    variants: list[str]  # the choices seen among those that are right


def layer_of(parameter: str) -> str:
    return next((layer for layer in LAYERS if parameter.startswith(f"{layer}.")), "")


def expected_shapes() -> dict[str, tuple[int, ...]]:
    parameters = build_model(CONFIG).parameters()
    return {name: parameters[ours].value.shape for name, ours in COURSE_NAMES.items()}


def wrong_layers(weights: dict[str, Array]) -> Iterator[Finding]:
    """Parameters that are missing, extra or misshapen."""
    shapes = expected_shapes()
    for name in shapes | weights:
        layer = layer_of(name)
        theirs = weights[name].shape if name in weights else None
        if not layer or theirs == shapes.get(name):
            continue
        if name not in shapes:
            extra = "a stray bias" if name.endswith(".bias") else f"a parameter {name}"
            cause = f"{layer} has {extra}, which the assignment's does not."
        elif not any(layer_of(other) == layer for other in weights):
            cause = f"The layer {layer} is not defined yet, or has another name."
        elif theirs is None:
            cause = f"{name} is missing. Check the layer's kind and its options."
        else:
            cause = f"{layer} has the wrong sizes (e is {CONFIG.embed_size} here, and h is {H})."
        yours, ours = (f"shape {s}" if s else "none" for s in (theirs, shapes.get(name)))
        yield Finding(LAYERS[layer], name, cause, yours=yours, ours=ours)


def wrong_padding(padding: dict[str, int | None]) -> Finding | None:
    """No score shows this, since our weights start the row of <pad> at zero either way."""
    for layer in SOURCE, TARGET:
        if (index := padding.get(layer, PAD)) != PAD:
            cause = (
                f"{layer} is not told which id is <pad>, so it treats the padding as a word. "
                "The assignment asks for `padding_idx`, which keeps that row from learning."
            )
            return Finding(LAYERS[layer], "padding_idx", cause, yours=str(index), ours=str(PAD))
    return None


def wrong_returned_scores(run: Run, ours: Reference) -> Finding | None:
    """Nothing in the model reads the e_t that `step` returns, but the course's own checks do."""
    for t, step in enumerate(ours.steps):
        returned = run.returned("step", t).output(3)
        if returned.value is not None and not agrees(returned.value, step.e, ours.inside):
            hint = "The model's scores are right, but `step` should return e_t as its last result."
            mistake = {"`step` returns alpha_t, from after the softmax, as its e_t.": step.alpha}
            comparison = Comparison(6, "e_t", returned, step.e, hint, mistake, ours.inside)
            return replace(departure(comparison), trial=run.trial.name, step=t + 1)
    return None


def reference_for(run: Run, weights: dict[str, Array], hidden_first: bool) -> Reference:
    """Our values for a trial. In training mode we drop the units that their model dropped."""
    masks = np.ones((run.trial.steps, len(run.trial.sources), H))
    if run.trial.training:
        for t, mask in enumerate(masks):
            o = fitted(step_output(run, t).value, mask)
            mask *= (1 if o is None else o != 0) / KEPT
    return Reference(weights, run.trial, hidden_first, masks)


def puts_hidden_first(run: Run, weights: dict[str, Array]) -> bool:
    """Whether (9) is [h; a], to judge by the scores or by either part of the first U_t."""
    ours = reference_for(run, weights, hidden_first=True)
    (a, h), step = parts_of_u(run, 0, hidden_first=True), ours.steps[0]
    pairs = (run.scores, ours.scores), (a.value, step.a), (h.value, step.state[0])
    return any(agrees(*pair) for pair in pairs)


def wrong_gradient(run: Run, ours: Reference) -> Finding | None:
    """With the right scores, a gradient is wrong only if something has cut autograd's graph."""
    if run.error:
        return Finding(13, "the backward pass", f"It stopped at {run.error}", run.trial.name)
    expected = oracle(ours.weights, run.trial.sources, run.trial.targets, ours.hidden_first)
    for name in sorted(expected.gradients, key=lambda name: -LAYERS[layer_of(name)]):
        wanted = expected.gradients[name]
        theirs = run.gradients.get(name, np.zeros_like(wanted))
        wrong = ~(np.abs(theirs - wanted) <= 1e-3 * np.abs(wanted).max())
        if layer_of(name) in (SOURCE, TARGET):
            wrong[0] = False  # <pad>, whose gradient depends on `padding_idx`
        if wrong.any():
            equation, value = cut_path(run) or (LAYERS[layer_of(name)], "A value")
            cause = (
                f"The scores are right, but no gradient flows back through {value}. It is "
                "detached: look for `detach`, `.data`, `no_grad` or a copy into a new tensor."
            )
            yours, right = excerpts(theirs, wanted, wrong)
            quantity = f"the gradient of {name}"
            return Finding(equation, quantity, cause, run.trial.name, yours=yours, ours=right)
    return None


def cut_path(run: Run) -> tuple[int, str] | None:
    for equation, value, taker, index, source in PATHS:
        reached = [call.sources[index] for call in run.named(taker) if index < len(call.sources)]
        if reached and run.named(source) and not any(source in names for names in reached):
            return equation, value
    return None


def wrong_value(run: Run, ours: Reference) -> Finding | None:
    if agrees(run.scores, ours.scores):
        return None
    if squeezes := run.named("squeeze"):
        end = max(n for n, call in enumerate(run.calls) if call is squeezes[-1])
        before = run._replace(calls=run.calls[:end], scores=None, error="")
        if (found := first_departure(before, ours)) and len(run.trial.sources) == 1:
            cause = (
                "A squeeze() that names no axis has removed the batch's too. "
                "Beam search and the last batch of an epoch may have just one row."
            )
            yours, wanted = "without the axis of the batch", "with that axis, of length 1"
            return replace(found, cause=cause, place=squeezes[-1].place, yours=yours, ours=wanted)
    found = first_departure(run, ours)
    if found and found.is_guess and run.trial.training and not run.error:
        cause = "Dropout is misplaced or has the wrong rate. It belongs at the end of (11) alone."
        return replace(found, cause=f"This differs only in training mode. {cause}")
    return found


def wrong_evaluation(first: Run, second: Run, ours: Reference) -> Finding | None:
    """A value that is wrong in another way each time is random."""
    found, again = wrong_value(first, ours), wrong_value(second, ours)
    if found and again and found.yours != again.yours:
        cause = (
            "Two evaluations of one batch differ here, so dropout is on at test time. Only a "
            "layer that the model holds, or a function that is told the mode, follows `eval()`."
        )
        return replace(found, cause=cause)
    return found or again


def earlier(layer: Finding, value: Finding | None) -> Finding:
    """A wrong layer, unless a value is wrong before it. One that never came may be its doing."""
    if value is None or not value.ours or value.equation > layer.equation:
        return layer
    if value.equation < layer.equation:
        return value
    return replace(value, cause=layer.cause) if layer.ours == "none" else layer


def variants(run: Run, ours: Reference) -> list[str]:
    seen = []
    if agrees(run.scores, ours.scores) or agrees(run.call(COMBINE).input().value, ours.steps[0].u):
        flag = ", so import-course and export-course need --hidden-first"
        seen.append(f"(9) is [h; a]{flag}" if ours.hidden_first else "(9) is [a; h]")
    e = fitted(run.attention_softmax(0).input().value, ours.inside)
    if e is not None and -np.inf < (fill := e[~ours.inside].max()) < NEGLIGIBLE:
        seen.append(f"(6) masks with {fill:.3g}, which is as good as minus infinity")
    convolved = run.call(CONV).output().value
    fed = run.call("encoder").input().value
    if (
        convolved is not None
        and convolved.shape[-1] > len(ours.x)
        and agrees(fed, ours.x, ours.inside.T[:, :, None])
    ):
        seen.append("the convolution pads both ends, and its first output is dropped")
    return seen


def diagnose(recording: Recording) -> Diagnosis:
    ragged, again, single, training, unmasked = recording.runs
    shapes = expected_shapes()
    usable = {name: w for name, w in recording.weights.items() if w.shape == shapes.get(name)}
    weights = {name: usable.get(name, np.zeros(shape)) for name, shape in shapes.items()}
    hidden_first = puts_hidden_first(ragged, weights)
    ours = reference_for(ragged, weights, hidden_first)
    seen = variants(ragged, ours)

    layer = min(wrong_layers(recording.weights), key=lambda found: found.equation, default=None)
    if layer:
        return Diagnosis(earlier(layer, first_departure(ragged, ours)), [], seen)
    if found := wrong_evaluation(ragged, again, ours):
        if ragged.had_no_mask and found.quantity == "e_t":
            cause = "`step` is given None for enc_masks, so attention reads the padding."
            found = replace(found, cause=cause)
        return Diagnosis(found, [], seen)
    if found := wrong_padding(recording.padding) or wrong_returned_scores(ragged, ours):
        return Diagnosis(found, [], seen)
    passed = [ragged.trial.name, again.trial.name]
    for run in single, training, unmasked:
        if found := wrong_value(run, reference_for(run, weights, hidden_first)):
            if run is unmasked:
                cause = "`step` must accept None for enc_masks, as beam search gives it no mask."
                found = replace(found, equation=6, cause=f"{cause} {stopped(run)}".strip())
            return Diagnosis(found, passed, seen)
        passed.append(run.trial.name)
    found = wrong_gradient(ragged, ours)
    return Diagnosis(found, passed if found else [*passed, "the gradients"], seen)
