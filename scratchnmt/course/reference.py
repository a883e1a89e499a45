"""The value of each of the equations (1) to (13), for a student's weights."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import CPU, Array
from scratchnmt.course.names import RECURRENT
from scratchnmt.course.recording import COMBINE, CONV, KEYS, SOURCE, TARGET, VOCAB, Trial
from scratchnmt.layers import LSTM, Bidirectional, Conv1d, Layer
from scratchnmt.text.batches import make_batch


class Step(NamedTuple):
    """One step of the decoder. Each array has a row for each sentence."""

    y: Array
    o_prev: Array
    state_prev: Array  # (2, B, h): h and c
    state: Array
    e: Array
    alpha: Array
    a: Array
    u: Array
    v: Array
    o: Array


def softmax(x: Array, axis: int = -1) -> Array:
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


class Reference:
    """Our forward pass with everything kept. `masks` (T, B, h) are those of dropout in (11)."""

    def __init__(
        self, weights: dict[str, Array], trial: Trial, hidden_first: bool, masks: Array
    ) -> None:
        self.weights, self.hidden_first = weights, hidden_first
        source, self.lengths, self.target = make_batch(trial.sources, trial.targets)
        self.inside = np.arange(len(source)) < self.lengths[:, None]  # (B, S)
        self.embedded = self.matrix(SOURCE)[source]  # (S, B, e)
        self.x = self.convolved(self.embedded)
        states, self.final = self.encoded(self.lengths)  # (1) and (2)
        self.h_enc = states.swapaxes(0, 1) * self.inside[:, :, None]  # (B, S, 2h)
        self.keys = self.project(KEYS, self.h_enc)
        h = self.project("h_projection", self.final[0])  # (3)
        c = self.project("c_projection", self.final[1])  # (4)
        self.initial = np.stack([h, c])

        self.steps: list[Step] = []
        state, o = self.initial, np.zeros_like(h)
        for y, mask in zip(self.matrix(TARGET)[self.target[:-1]], masks, strict=True):
            self.steps.append(self.step(y, o, state, mask))
            state, o = self.steps[-1].state, self.steps[-1].o

        self.outputs = np.stack([step.o for step in self.steps])  # (T, B, h)
        self.logits = self.project(VOCAB, self.outputs)
        self.log_p = np.log(softmax(self.logits))  # (12)
        self.gold = np.take_along_axis(self.log_p, self.target[1:, :, None], 2)[..., 0]  # (13)
        self.scores = (self.gold * (self.target[1:] != 0)).sum(axis=0)

    def matrix(self, layer: str) -> Array:
        return self.weights[f"{layer}.weight"]

    def project(self, layer: str, x: Array) -> Array:
        return x @ self.matrix(layer).T

    def load(self, layer: Layer, names: tuple[str, ...], pattern: str) -> None:
        for name in names:
            getattr(layer, name).value = self.weights[pattern.format(name)]

    def convolved(self, embedded: Array) -> Array:
        conv = Conv1d(embedded.shape[-1], embedded.shape[-1], 2)
        self.load(conv, ("weight", "bias"), CONV + ".{}")
        with CPU.active():
            return conv.forward(embedded, self.lengths + 1)[0]  # the embedding of <pad> is zero

    def encoded(self, lengths: Array) -> tuple[Array, Array]:
        """The encoder's outputs (S, B, 2h) and its final h and c (2, B, 2h)."""
        encoder = Bidirectional(LSTM, self.x.shape[-1], len(self.matrix(KEYS)))
        self.load(encoder.rightward, RECURRENT, "encoder.{}_l0")
        self.load(encoder.leftward, RECURRENT, "encoder.{}_l0_reverse")
        with CPU.active():
            return encoder.forward(self.x, lengths)[0]

    def attention_scores(self, query: Array) -> Array:
        return np.where(self.inside, np.einsum("bh,bsh->bs", query, self.keys), -np.inf)

    def joined(self, a: Array, h: Array) -> Array:
        return np.hstack([h, a] if self.hidden_first else [a, h])

    def step(self, y: Array, o_prev: Array, state_prev: Array, mask: Array) -> Step:
        inputs = np.hstack([y, o_prev])
        cell = LSTM(inputs.shape[1], o_prev.shape[1])
        self.load(cell, RECURRENT, "decoder.{}")
        with CPU.active():
            (_, state), _ = cell.forward(inputs[None], np.ones(len(y), np.int32), state_prev)  # (5)
        e = self.attention_scores(state[0])  # (6)
        alpha = softmax(e)  # (7)
        a = np.einsum("bs,bsd->bd", alpha, self.h_enc)  # (8)
        u = self.joined(a, state[0])  # (9)
        v = self.project(COMBINE, u)  # (10)
        return Step(y, o_prev, state_prev, state, e, alpha, a, u, v, np.tanh(v) * mask)  # (11)
