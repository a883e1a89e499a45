"""Low-rank adapters, or LoRA. Derivation: derivations/39-low_rank.md."""

import numpy as np

from scratchnmt.backend import Array, Resident, current, gemm, rows
from scratchnmt.layers.base import Layer, Parameter


class LowRank(Layer):
    """A linear layer whose matrix is W + B A. Only the two thin ones, and any bias, learn."""

    frozen = Resident()  # W, on the device; it is no parameter, and so has no gradient

    def __init__(self, frozen: Array, rank: int, bias: Parameter | None = None) -> None:
        (outputs, inputs), device = frozen.shape, current()
        self.frozen = device.weights(frozen.size, frozen.dtype).reshape(outputs, inputs)
        self.frozen[...] = device.from_host(frozen)
        self.down = Parameter(rank, inputs)  # A
        self.up = Parameter(outputs, rank, std=0.0)  # B, so that training starts from W itself
        self.bias = bias

    def forward(self, x: Array) -> tuple[Array, Array]:
        """As with `Linear`, the cache is x."""
        u = gemm(x, self.down.value.T)  # (39.2)
        y = gemm(x, self.frozen.T) + gemm(u, self.up.value.T)  # (39.2)
        return (y if self.bias is None else y + self.bias.value), x

    def backward(self, dy: Array, x: Array) -> Array:
        u = gemm(x, self.down.value.T)  # (39.2) again, which costs next to nothing
        du = gemm(dy, self.up.value)  # (39.3)
        self.up.grad += gemm(rows(dy).T, rows(u))  # (39.3)
        self.down.grad += gemm(rows(du).T, rows(x))  # (39.4)
        if self.bias is not None:
            self.bias.grad += rows(dy).sum(axis=0)  # (1.4)
        return gemm(dy, self.frozen) + gemm(du, self.down.value)  # (39.5)

    def merged(self) -> Array:
        """The one matrix that does the same, on the host."""
        W, B, A = map(current().to_host, (self.frozen, self.up.value, self.down.value))
        return W + B @ A  # (39.1)


class LowRankEmbedding(Layer):
    """Looks up rows of W + B A. The `table` may also be the layer that makes the logits."""

    def __init__(self, table: LowRank, scale: float = 1.0) -> None:
        self.table, self.scale = table, scale

    def forward(self, ids: Array) -> tuple[Array, Array]:
        table = self.table
        y = table.frozen[ids] + gemm(table.up.value[ids], table.down.value)  # (39.6)
        return y * self.scale, ids

    def backward(self, dy: Array, ids: Array) -> None:
        table, dy = self.table, dy * self.scale
        table.down.grad += gemm(rows(table.up.value[ids]).T, rows(dy))  # (39.7)
        np.add.at(table.up.grad, ids, gemm(dy, table.down.value.T))  # (39.7)
