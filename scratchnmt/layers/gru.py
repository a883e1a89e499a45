"""The gated recurrent unit. Derivation: derivations/12-gru.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, gemm, rows
from scratchnmt.layers.recurrent import Recurrent, State, sigmoid


class GRUCache(NamedTuple):
    """Each is (B, H)."""

    r: Array
    z: Array
    n: Array
    h_prev: Array
    q_n: Array


class GRU(Recurrent):
    """The state is (h,). The gates are stacked as reset, update, candidate.

    As in PyTorch, the reset gate is applied after the recurrent product. The input's projection p
    and the state's projection q therefore cannot be summed, and `a` holds them side by side.
    """

    GATES, STATES = 3, 1

    def cell(self, a: Array, previous: State) -> tuple[State, GRUCache]:
        (p_r, p_z, p_n, q_r, q_z, q_n), (h_prev,) = np.split(a, 6, axis=1), previous
        r, z = sigmoid(p_r + q_r), sigmoid(p_z + q_z)  # (12.3)
        n = np.tanh(p_n + r * q_n)  # (12.4)
        h = n + z * (h_prev - n)  # (12.5)
        return (h,), GRUCache(r, z, n, h_prev, q_n.copy())  # a view would keep all of a

    def cell_backward(self, dstate: State, cache: GRUCache) -> tuple[Array, State]:
        (dh,), (r, z, n, h_prev, q_n) = dstate, cache
        dn = dh * (1 - z) * (1 - n**2)  # (12.6)
        dz = dh * (h_prev - n) * z * (1 - z)  # (12.7)
        dr = dn * q_n * r * (1 - r)  # (12.8)
        dp, dq = [dr, dz, dn], [dr, dz, dn * r]  # (12.9) and (12.10)
        return np.concatenate([*dp, *dq], axis=1), (dh * z,)  # (12.11) the path around the gates

    def step(self, wx: Array, previous: State, fed: Array | None = None) -> tuple[State, GRUCache]:
        if fed is not None:
            wx = wx + gemm(fed, self.weight_fed.T)
        p = wx + self.bias_ih.value  # (12.1)
        q = gemm(previous[0], self.weight_hh.value.T) + self.bias_hh.value  # (12.2)
        return self.cell(np.concatenate([p, q], axis=1), previous)

    def step_backward(self, dstate: State, cache: GRUCache) -> tuple[Array, State]:
        da, (dh_around,) = self.cell_backward(dstate, cache)
        _, dq = np.split(da, 2, axis=1)
        return da, (dh_around + gemm(dq, self.weight_hh.value),)  # (12.11)

    def fed_backward(self, da: Array) -> Array:
        dp, _ = np.split(da, 2, axis=1)
        return gemm(dp, self.weight_fed)  # (12.12)

    def weights_backward(self, da: Array, x: Array, h: Array, fed: Array | None = None) -> Array:
        dp, dq = np.split(da, 2, axis=2)
        self.weight_hh.grad += gemm(rows(dq).T, rows(h))  # (12.13)
        self.bias_hh.grad += rows(dq).sum(axis=0)  # (12.13)
        self.bias_ih.grad += rows(dp).sum(axis=0)  # (12.12)
        return self.project_backward(dp, x, fed)  # (12.12)
