"""The linear layer. Derivation: derivations/01-linear.md."""

from scratchnmt.backend import Array, gemm, rows
from scratchnmt.layers.base import Layer, Parameter


class Linear(Layer):
    """y = W x + b for every vector x along the last axis.

    A time loop calls `input_backward` at each step, and `weight_backward` once for all steps.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        self.weight = Parameter(outputs, inputs)
        self.bias = Parameter(outputs) if bias else None

    def forward(self, x: Array) -> tuple[Array, Array]:
        """(..., inputs) to (..., outputs). The cache is x."""
        y = gemm(x, self.weight.value.T)  # (1.1)
        return (y if self.bias is None else y + self.bias.value), x

    def backward(self, dy: Array, x: Array) -> Array:
        self.weight_backward(dy, x)  # (1.3) and (1.4)
        return self.input_backward(dy)  # (1.2)

    def input_backward(self, dy: Array) -> Array:
        return gemm(dy, self.weight.value)  # (1.2)

    def weight_backward(self, dy: Array, x: Array) -> None:
        self.weight.grad += gemm(rows(dy).T, rows(x))  # (1.3)
        if self.bias is not None:
            self.bias.grad += rows(dy).sum(axis=0)  # (1.4)
