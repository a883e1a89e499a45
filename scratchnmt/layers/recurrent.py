"""The time loop of a recurrent layer, and the work that can be done outside it.

Derivation: derivations/04-lstm.md. A recurrent layer can be run in two ways. `forward` and
`backward` take a whole sequence. A decoder, whose next input depends on this step's output, writes
its own loop from `begin`, `step`, `begin_backward`, `step_backward` and `end_backward`.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import (
    Array,
    empty,
    fusable,
    gemm,
    join_weights,
    once,
    operand,
    rows,
    stack,
    zeros,
)
from scratchnmt.layers.base import Layer, Parameter, as_reals

State = Sequence[Array]
"""P arrays (B, H): h, and then c for an LSTM."""


class Sequences(NamedTuple):
    """The arrays that a time loop fills. The backward loop fills their gradients, in this form."""

    a: Array  # (T, B, G H) the gates before their activations
    looped: Array  # (T + 1, B, H + F) what step t multiplies: h, and beside it the fed input
    states: list[Array]  # P arrays (T + 1, B, H) that start with the initial state

    @property
    def h(self) -> Array:
        """The first H columns of `looped`."""
        return self.states[0]

    @property
    def fed(self) -> Array:
        """The last F columns of `looped`."""
        return self.looped[:, :, self.h.shape[2] :]

    def state(self, t: int) -> State:
        return [states[t] for states in self.states]


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass."""

    x: Array  # (T, B, I) the inputs known before the loop
    values: Sequences
    weight: Array  # (G H, H + F) W_hh, and beside it the columns of W_ih for the fed input
    cells: list[Any]  # what `cell` returned at each step


class RecurrentCache(NamedTuple):
    trace: Trace
    lengths: Array  # (B,)


def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x)), in a form that cannot overflow."""
    return 0.5 * np.tanh(0.5 * x) + 0.5


def chunks(x: Array, count: int) -> list[Array]:
    """Views of `count` equal groups of columns."""
    width = x.shape[-1] // count
    return [x[..., k * width : (k + 1) * width] for k in range(count)]


def add_product(x: Array, weight: Array, add_to: Array) -> None:
    """`add_to += x @ weight`. Given two weights, the even rows take one and the odd the other."""
    if weight.ndim == 3:
        x, add_to = (m.reshape(-1, 2, m.shape[1]).swapaxes(0, 1) for m in (x, add_to))
    gemm(x, weight, add_to, accumulate=True)


@fusable
def final_state_forward(states: Array, lengths: Array, final: Array) -> None:
    """states (T + 1, B, H) -> final (B, H): each sentence's state after its last word."""
    final[...] = states[lengths, np.arange(len(lengths))]  # (4.17)


@fusable
def final_state_backward(dfinal: Array, lengths: Array, add_to_dstates: Array) -> None:
    add_to_dstates[lengths, np.arange(len(lengths))] += dfinal  # (4.18)


class Recurrent(Layer):
    """A cell run along time. The last `fed` columns of its input arrive one step at a time.

    A subclass gives the number of its gates and states, `cell` and `cell_backward`.
    """

    GATES: int  # G
    STATES: int  # P

    def __init__(self, inputs: int, hidden: int, fed: int = 0) -> None:
        self.inputs, self.hidden, self.fed = inputs, hidden, fed
        self.a_size = self.GATES * hidden
        self.weight_ih = Parameter(self.GATES * hidden, inputs + fed, std=(3 * hidden) ** -0.5)
        self.weight_hh = Parameter(self.GATES * hidden, hidden, std=(3 * hidden) ** -0.5)
        self.bias_ih = Parameter(self.GATES * hidden)
        self.bias_hh = Parameter(self.GATES * hidden)

    @abstractmethod
    def cell(self, a: Array, previous: State, out: State) -> Any:
        """Fill the next state from a (B, G H), and return what `cell_backward` will need."""

    @abstractmethod
    def cell_backward(self, dstate: State, cache: Any, da: Array, add_to_dprevious: State) -> None:
        """Fill da. Add to the previous state's gradient whatever reaches it other than by a."""

    def forward(
        self, x: Array, lengths: Array, initial: Array | None = None
    ) -> tuple[tuple[Array, Array], RecurrentCache]:
        """x (T, B, I), initial (P, B, H) -> outputs (T, B, H), final states (P, B, H).

        The cell runs on into the padding. What it computes there is never read, so needs no mask.
        """
        trace = self.begin(as_reals(x), initial)
        for t in range(len(x)):
            self.step(t, trace)
        return self.results(trace.values, lengths), RecurrentCache(trace, lengths)

    def backward(self, dy: tuple[Array, Array], cache: RecurrentCache) -> tuple[Array, Array]:
        """The gradients of x and of the initial state."""
        trace, lengths = cache
        d = self.begin_backward(trace)
        self.results_backward(dy, lengths, into=d)
        for t in reversed(range(len(trace.x))):
            self.step_backward(t, trace, into=d)  # (4.6) to (4.12)
        return self.end_backward(trace, d), stack(d.state(0))

    def results(self, values: Sequences, lengths: Array) -> tuple[Array, Array]:
        final = empty(self.STATES, len(lengths), self.hidden, like=values.a)
        for p, states in enumerate(values.states):
            final_state_forward(states, lengths, final=final[p])
        return values.h[1:], final

    def results_backward(self, dy: tuple[Array, Array], lengths: Array, into: Sequences) -> None:
        doutputs, dfinal = dy
        into.h[1:] = doutputs
        for p, dstates in enumerate(into.states):
            final_state_backward(dfinal[p], lengths, add_to_dstates=dstates)  # (4.18)

    def allocate(self, steps: int, batch: int, like: Array, looped: Array | None) -> Sequences:
        if looped is None:
            looped = operand(steps + 1, batch, self.hidden + self.fed, like=like)
        others = [empty(steps + 1, batch, self.hidden, like=like) for _ in range(1, self.STATES)]
        a = empty(steps, batch, self.a_size, like=like)
        return Sequences(a, looped, [looped[:, :, : self.hidden], *others])

    def begin(self, x: Array, initial: Array | None, looped: Array | None = None) -> Trace:
        """Do all that comes before the loop. A caller may supply the room for `looped`."""
        values = self.allocate(len(x), x.shape[1], x, looped)
        self.project(x, a=values.a)
        for p, states in enumerate(values.states):
            states[0] = 0 if initial is None else initial[p]
        weight, fed_weight = self.weight_hh.value, self.weight_ih.value[:, self.inputs :]
        if self.fed:
            weight = once(self, lambda: join_weights(self.weight_hh.value, fed_weight, axis=1))
        return Trace(x, values, weight, cells=[])

    def project(self, x: Array, a: Array) -> None:
        """Start the sum a with the terms that are known in advance, for all steps at once."""
        gemm(rows(x), self.weight_ih.value[:, : self.inputs].T, out=rows(a))  # (4.1)
        a += self.bias_ih.value + self.bias_hh.value

    def step(self, t: int, trace: Trace) -> None:
        """Compute the state t + 1. Any fed input must be in `trace.values.fed[t]` by now."""
        values = trace.values
        add_product(values.looped[t], trace.weight.swapaxes(-1, -2), add_to=values.a[t])  # (4.1)
        trace.cells.append(self.cell(values.a[t], values.state(t), out=values.state(t + 1)))

    def begin_backward(self, trace: Trace, dlooped: Array | None = None) -> Sequences:
        """Room for (4.6) to (4.12). Whatever reads a state adds its gradient here."""
        a, looped, (_, *others) = trace.values
        if dlooped is None:
            dlooped = zeros(*looped.shape, like=a)
        dstates = [dlooped[:, :, : self.hidden], *(zeros(*c.shape, like=a) for c in others)]
        return Sequences(operand(*a.shape, like=a), dlooped, dstates)

    def step_backward(self, t: int, trace: Trace, into: Sequences) -> None:
        """From the gradient of the state t + 1, add to those of the state t and its fed input."""
        d = into
        self.cell_backward(d.state(t + 1), trace.cells[t], da=d.a[t], add_to_dprevious=d.state(t))
        add_product(d.a[t], trace.weight, add_to=d.looped[t])  # (4.12), and (4.13) for what is fed

    def end_backward(self, trace: Trace, d: Sequences) -> Array:
        """The weights' gradients, each one product over all steps. Returns the gradient of x."""
        da = rows(d.a)
        gemm(da.T, rows(trace.values.h[:-1]), self.weight_hh.grad, accumulate=True)  # (4.15)
        dbias = da.sum(axis=0)  # (4.16)
        self.bias_ih.grad += dbias
        self.bias_hh.grad += dbias
        return self.inputs_backward(trace, da)

    def inputs_backward(self, trace: Trace, da: Array) -> Array:
        """From da (T B, G H), add to the gradient of W_ih and return that of x."""
        known, fed = np.s_[:, : self.inputs], np.s_[:, self.inputs :]
        dweight = self.weight_ih.grad
        gemm(da.T, rows(trace.x), dweight[known], accumulate=True)  # (4.14)
        if self.fed:
            gemm(da.T, rows(trace.values.fed[:-1]), dweight[fed], accumulate=True)  # (4.14)
        return gemm(da, self.weight_ih.value[known]).reshape(trace.x.shape)  # (4.13)
