"""The gated recurrent unit. Derivation: derivations/12-gru.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable, gemm, independent_rows, rows
from scratchnmt.layers.recurrent import (
    Recurrent,
    Sequences,
    State,
    Trace,
    add_product,
    chunks,
    sigmoid,
)


@fusable
@independent_rows("p", "q", "h_prev", "gates", "h")
def gru_cell_forward(p: Array, q: Array, h_prev: Array, gates: Array, h: Array) -> None:
    """From the two projections (B, 3H), fills gates (B, 3H) with r, z and n, and fills h (B, H)."""
    (p_r, p_z, p_n), (q_r, q_z, q_n) = chunks(p, 3), chunks(q, 3)
    r, z = sigmoid(p_r + q_r), sigmoid(p_z + q_z)  # (12.3)
    n = np.tanh(p_n + r * q_n)  # (12.4)
    h[...] = n + z * (h_prev - n)  # (12.5)
    np.concatenate([r, z, n], axis=1, out=gates)


@fusable
@independent_rows("gates", "dh", "h_prev", "q_n", "dp", "dq", "add_to_dh_prev")
def gru_cell_backward(
    dh: Array, gates: Array, h_prev: Array, q_n: Array, dp: Array, dq: Array, add_to_dh_prev: Array
) -> None:
    """Fills dp and dq (B, 3H), the gradients of the two projections."""
    r, z, n = (gate.copy() for gate in chunks(gates, 3))  # contiguous, hence faster
    dn = dh * (1 - z) * (1 - n**2)  # (12.6)
    dz = dh * (h_prev - n) * z * (1 - z)  # (12.7)
    dr = dn * q_n * r * (1 - r)  # (12.8)
    np.concatenate([dr, dz, dn], axis=1, out=dp)  # (12.9)
    np.concatenate([dr, dz, dn * r], axis=1, out=dq)  # (12.10)
    add_to_dh_prev += dh * z  # (12.11) the path that goes around the gates


class GRUCache(NamedTuple):
    gates: Array  # (B, 3H) r, z and n
    h_prev: Array  # (B, H)
    q_n: Array  # (B, H)


class GRU(Recurrent):
    """The state is (h,). The gates are stacked as reset, update, candidate.

    As in PyTorch, the reset gate is applied after the recurrent product. The input's projection p
    and the state's projection q therefore cannot be summed, and `a` holds them side by side.
    """

    GATES, STATES = 3, 1

    def __init__(self, inputs: int, hidden: int, fed: int = 0) -> None:
        super().__init__(inputs, hidden, fed)
        self.a_size *= 2

    def cell(self, a: Array, previous: State, out: State) -> GRUCache:
        (p, q), (h_prev,), (h,) = chunks(a, 2), previous, out
        gates = empty(*p.shape, like=p)
        gru_cell_forward(p, q, h_prev, gates=gates, h=h)
        return GRUCache(gates, h_prev, q_n=q[:, 2 * self.hidden :])

    def cell_backward(
        self, dstate: State, cache: GRUCache, da: Array, add_to_dprevious: State
    ) -> None:
        (dh,), (dp, dq), (dh_prev,) = dstate, chunks(da, 2), add_to_dprevious
        gru_cell_backward(dh, *cache, dp=dp, dq=dq, add_to_dh_prev=dh_prev)  # (12.6) to (12.10)

    def project(self, x: Array, a: Array) -> None:
        p, q = chunks(a, 2)
        gemm(rows(x), self.weight_ih.value[:, : self.inputs].T, out=rows(p))  # (12.1)
        p += self.bias_ih.value
        q[...] = self.bias_hh.value  # (12.2) `step` adds the product

    def step(self, t: int, trace: Trace) -> None:
        values, weight = trace.values, trace.weight.swapaxes(-1, -2)
        p, q = chunks(values.a[t], 2)
        if self.fed:
            add_product(values.fed[t], weight[self.hidden :], add_to=p)  # (12.1)
        add_product(values.h[t], weight[..., : self.hidden, :], add_to=q)  # (12.2)
        trace.cells.append(self.cell(values.a[t], values.state(t), out=values.state(t + 1)))

    def step_backward(self, t: int, trace: Trace, into: Sequences) -> None:
        d, (dp, dq) = into, chunks(into.a[t], 2)
        self.cell_backward(d.state(t + 1), trace.cells[t], da=d.a[t], add_to_dprevious=d.state(t))
        add_product(dq, trace.weight[..., : self.hidden], add_to=d.h[t])  # (12.11)
        if self.fed:
            add_product(dp, trace.weight[:, self.hidden :], add_to=d.fed[t])  # (12.12)

    def end_backward(self, trace: Trace, d: Sequences) -> Array:
        dp, dq = chunks(rows(d.a), 2)
        gemm(dq.T, rows(trace.values.h[:-1]), self.weight_hh.grad, accumulate=True)  # (12.13)
        self.bias_hh.grad += dq.sum(axis=0)  # (12.13)
        self.bias_ih.grad += dp.sum(axis=0)  # (12.12)
        return self.inputs_backward(trace, dp)  # (12.12)
