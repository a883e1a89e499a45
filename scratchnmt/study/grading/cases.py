"""Inputs for the exercises that are functions, with the answers of the package's own code."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import CPU, Array
from scratchnmt.course.check import expected_shapes
from scratchnmt.course.names import RECURRENT
from scratchnmt.course.recording import COMBINE, KEYS, TRIALS
from scratchnmt.course.reference import Reference
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.layers import Embedding, Linear, Weights
from scratchnmt.models import Context
from scratchnmt.study.exercises.scaled_attention import ScaledAttention
from scratchnmt.text.ids import BOS, EOS
from scratchnmt.training.muon import Muon
from scratchnmt.training.optimizers import Adam


class Case(NamedTuple):
    variant: str
    arguments: tuple[Any, ...]
    answers: dict[str, Any]  # in the order in which they are returned


def adam_cases() -> Iterator[Case]:
    rng, size, rate, limit = np.random.default_rng(0), 6, 0.5, 5.0
    for variant, t, scale in [
        ("first update", 1, 1.0),
        ("later update", 7, 1.0),
        ("clipped", 7, 20.0),
        ("tiny gradient", 7, 1e-8),  # where it matters that epsilon stands outside the root
    ]:
        w, grad, m, root = rng.uniform(-1, 1, (4, size))
        past = min(scale, 1.0) * (t > 1)
        grad, m, v = grad * scale, m * past, (root * past) ** 2 / 100
        with CPU.active():
            layer = Linear(size, 1, bias=False)
            adam = Adam(Weights(layer, np.float64), clip_norm=limit)
            layer.weight.value[0], layer.weight.grad[0], adam.moments[:, :size] = w, grad, (m, v)
            adam.update(adam.settings(t, rate))
        new = {"m": adam.moments[0, :size], "v": adam.moments[1, :size], "w": layer.weight.value[0]}
        yield Case(variant, (w, grad, m, v, t, rate, limit), new)


class Table:
    """A model that looks up its prediction by the previous piece and the step.

    Without the step, two hypotheses with the same pairs of pieces in another order would tie.
    """

    SIZE, STEPS = 8, 20

    def __init__(self, seed: int) -> None:
        rows, weights = self.SIZE * self.STEPS, [2] + [1] * (self.SIZE - EOS - 1)  # </s> first
        self.output = Embedding(rows, self.SIZE)
        self.log_p = self.output.weight.value = np.full((rows, self.SIZE), -np.inf)
        self.log_p[:, EOS:] = np.log(np.random.default_rng(seed).dirichlet(weights, rows))

    def start(self, source: Array, lengths: Array) -> Context:
        return Context(None, np.zeros((1, len(lengths), 1)))

    def advance(self, previous: Array, context: Context) -> tuple[Array, Array]:
        steps = context.state.ravel().astype(np.int32)
        return previous + self.SIZE * steps, context.state + 1

    def __call__(self, pieces: list[int]) -> Array:
        return self.log_p[[BOS, *pieces][-1] + self.SIZE * (len(pieces) % self.STEPS)].copy()


def beam_search_cases() -> Iterator[Case]:
    for variant, seed, size, limit, penalty in [
        ("greedy", 1, 1, 6, 0.0),
        ("beam of 3", 2, 3, 6, 0.0),
        ("length penalty", 3, 4, 6, 1.0),
        ("length limit", 4, 4, 2, 0.0),
    ]:
        model: Any = Table(seed)
        with CPU.active():
            (found,) = BeamSearch([model], size, penalty, n_best=size).run([[EOS]], [limit])
        answers = {
            "hypotheses": [h.ids for h in found],
            "scores": np.array([h.score for h in found]),
        }
        yield Case(variant, (model, size, limit, penalty), answers)


def decoder_step_cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    weights = {name: rng.uniform(-1, 1, shape) for name, shape in expected_shapes().items()}
    given = {name: weights[f"decoder.{name}"] for name in RECURRENT}
    given |= {"W_attProj": weights[f"{KEYS}.weight"], "W_u": weights[f"{COMBINE}.weight"]}
    for trial in TRIALS[0], TRIALS[2]:
        ours = Reference(weights, trial, hidden_first=False, masks=np.ones(trial.steps))
        step = ours.steps[1]
        arguments = given, step.y, step.o_prev, *step.state_prev, ours.h_enc, ours.lengths
        answers = dict(zip("hc", step.state)) | {"alpha": step.alpha, "a": step.a, "o": step.o}
        yield Case(trial.name, arguments, answers)


def cache_step_cases() -> Iterator[Case]:
    """The contexts are those of training's attention, run on each hypothesis's whole history."""
    room, width = 5, 6
    for variant, t, heads, rows in [("one head", 2, 1, 1), ("heads", 2, 2, 1), ("beam", 3, 3, 4)]:
        rng = np.random.default_rng(rows)
        (q, k, v), tables = rng.normal(size=(3, rows, width)), np.zeros((2, room, rows, width))
        tables[:, :t] = rng.normal(size=(2, t, rows, width))
        before, parents = np.zeros((rows, room), int), np.arange(rows)[::-1] // 2
        before[:, :t] = rng.integers(rows, size=(rows, t))
        after, ancestors = tables.copy(), before.copy()
        after[:, t], ancestors[:, t] = (k, v), np.arange(rows)
        histories = after[:, np.arange(t + 1), ancestors[:, : t + 1]]
        apart = (x.reshape(rows, -1, heads, width // heads).swapaxes(1, 2) for x in (q, *histories))
        contexts = ScaledAttention().forward(*apart)[0].reshape(q.shape)
        answers = {"keys": after[0], "values": after[1], "contexts": contexts}
        arguments = q, k, v, *tables, before, t, heads, parents
        yield Case(variant, arguments, answers | {"ancestors": ancestors[parents].tolist()})


def muon_cases() -> Iterator[Case]:
    rng, rate = np.random.default_rng(0), 0.5
    for variant, shape in ("wide", (3, 5)), ("tall", (6, 2)):
        grad, b = rng.uniform(-1, 1, (2, *shape))
        with CPU.active():
            layer = Linear(shape[1], shape[0], bias=False)
            muon = Muon(Weights(layer, np.float64), clip_norm=0)
            layer.weight.grad[...], muon.moments[2, : b.size] = grad, b.ravel()
            layer.weight.value[...] = 1
            muon.update(muon.settings(1, rate))
        new = {"b": muon.moments[2, : b.size].reshape(shape), "delta": 1 - layer.weight.value}
        yield Case(variant, (grad, b, rate), new)


CASES: dict[str, Callable[[], Iterator[Case]]] = {
    "adam": adam_cases,
    "beam_search": beam_search_cases,
    "cache_step": cache_step_cases,
    "decoder_step": decoder_step_cases,
    "muon": muon_cases,
}
