"""The time loop of a recurrent layer, and the work that can be done outside it.

Derivation: derivations/04-lstm.md. `forward` and `backward` take a whole sequence. A decoder, whose
next input depends on this step's output, writes loops like theirs from the same parts.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array, gemm, rows
from scratchnmt.layers.base import Layer, Parameter

State = Sequence[Any]
"""P arrays (B, H): h, and then c for an LSTM. Or their gradients, of which one may be just 0."""


class RecurrentCache(NamedTuple):
    x: Array  # (T, B, I)
    lengths: Array  # (B,)
    states: list[Array]  # P arrays (T + 1, B, H) that start with the initial state
    cells: list[Any]  # the cache of each step's `cell`


def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x)), in a form that cannot overflow."""
    return 0.5 * np.tanh(0.5 * x) + 0.5


class Recurrent(Layer):
    """A cell run along time. The last `fed` columns of its input arrive one step at a time.

    A subclass gives the number of its gates and states, `cell` and `cell_backward`.
    """

    GATES: int  # G
    STATES: int  # P

    def __init__(self, inputs: int, hidden: int, fed: int = 0) -> None:
        self.inputs, self.hidden = inputs, hidden
        self.weight_ih = Parameter(self.GATES * hidden, inputs + fed, std=(3 * hidden) ** -0.5)
        self.weight_hh = Parameter(self.GATES * hidden, hidden, std=(3 * hidden) ** -0.5)
        self.bias_ih = Parameter(self.GATES * hidden)
        self.bias_hh = Parameter(self.GATES * hidden)

    @abstractmethod
    def cell(self, a: Array, previous: State) -> tuple[State, Any]:
        """The next state and a cache, from the gates a (B, G H) before their activations."""

    @abstractmethod
    def cell_backward(self, dstate: State, cache: Any) -> tuple[Array, State]:
        """The gradient of a, and what reaches the previous state other than through a."""

    def forward(
        self, x: Array, lengths: Array | None = None, initial: State | Array | None = None
    ) -> tuple[tuple[Array, Array], RecurrentCache]:
        """x (T, B, I), initial (P, B, H) -> outputs (T, B, H), final states (P, B, H).

        The cell runs on into the padding. What it computes there is never read, so needs no mask.
        """
        (T, B, _), wx = x.shape, self.project(x)
        lengths = np.zeros(B, int, like=x) + T if lengths is None else lengths
        if initial is None:
            initial = np.zeros((self.STATES, B, self.hidden), wx.dtype, like=x)

        history, cells = [list(initial)], []
        for t in range(T):
            state, cell = self.step(wx[t], history[-1])  # (4.1) to (4.5)
            history.append(list(state))
            cells.append(cell)

        states = [np.stack(each) for each in zip(*history)]
        final = np.stack([each[lengths, np.arange(B, like=x)] for each in states])  # (4.17)
        return (states[0][1:], final), RecurrentCache(x, lengths, states, cells)

    def backward(
        self, dy: tuple[Array, Array | None], cache: RecurrentCache
    ) -> tuple[Array, Array]:
        """The gradients of x and of the initial state. `dfinal` is None if nothing read `final`."""
        (doutputs, dfinal), (x, lengths, states, cells) = dy, cache
        if dfinal is None:
            dfinal = np.zeros((self.STATES, *doutputs.shape[1:]), doutputs.dtype, like=doutputs)

        def with_final(dstate: State, t: int) -> State:
            """A sentence of t words took its final state from the state t."""
            ends_here = (lengths == t)[:, None]
            return [d + dlast * ends_here for d, dlast in zip(dstate, dfinal)]  # (4.18)

        da, dnext = list[Array](), with_final([0] * self.STATES, len(x))
        for t in reversed(range(len(x))):
            dh = doutputs[t] + dnext[0]  # h is an output, and is read by the next step
            da_t, dprevious = self.step_backward([dh, *dnext[1:]], cells[t])  # (4.6) to (4.12)
            da.insert(0, da_t)
            dnext = with_final(dprevious, t)

        dx = self.weights_backward(np.stack(da), x, states[0][:-1])  # (4.13) to (4.16)
        return dx, np.stack(dnext)

    # The parts of the two passes: before the loop, one step each way, and after the loop.

    @property
    def weight_fed(self) -> Array:
        """The columns of W_ih that multiply the fed input."""
        return self.weight_ih.value[:, self.inputs :]

    def project(self, x: Array) -> Array:
        """The term of (4.1) that is known in advance, for all steps in one product."""
        return gemm(x, self.weight_ih.value[:, : self.inputs].T)

    def step(self, wx: Array, previous: State, fed: Array | None = None) -> tuple[State, Any]:
        """The next state and a cache, from this step's row of `project`."""
        if fed is not None:
            wx = wx + gemm(fed, self.weight_fed.T)
        wh = gemm(previous[0], self.weight_hh.value.T)
        a = wx + self.bias_ih.value + wh + self.bias_hh.value  # (4.1)
        return self.cell(a, previous)

    def step_backward(self, dstate: State, cache: Any) -> tuple[Array, State]:
        """The gradients of a and of the previous state."""
        da, (dh, *dothers) = self.cell_backward(dstate, cache)
        return da, [dh + gemm(da, self.weight_hh.value), *dothers]  # (4.12)

    def fed_backward(self, da: Array) -> Array:
        """The gradient of one step's fed input."""
        return gemm(da, self.weight_fed)  # (4.13)

    def weights_backward(self, da: Array, x: Array, h: Array, fed: Array | None = None) -> Array:
        """From all steps' da, x, previous h and fed input, in one product each. Returns dx."""
        self.weight_hh.grad += gemm(rows(da).T, rows(h))  # (4.15)
        dbias = rows(da).sum(axis=0)  # (4.16)
        self.bias_ih.grad += dbias
        self.bias_hh.grad += dbias
        return self.project_backward(da, x, fed)

    def project_backward(self, da: Array, x: Array, fed: Array | None) -> Array:
        self.weight_ih.grad[:, : self.inputs] += gemm(rows(da).T, rows(x))  # (4.14)
        if fed is not None:
            self.weight_ih.grad[:, self.inputs :] += gemm(rows(da).T, rows(fed))  # (4.14)
        return gemm(da, self.weight_ih.value[:, : self.inputs])  # (4.13)
