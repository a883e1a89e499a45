"""The linear layer. Derivation: derivations/01-linear.md."""

from scratchnmt.backend import Array, rows
from scratchnmt.layers import Layer, Parameter


class Linear(Layer):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        self.weight = Parameter(outputs, inputs)
        self.bias = Parameter(outputs) if bias else None

    def forward(self, x: Array) -> tuple[Array, Array]:
        """x (T, B, inputs) -> y (T, B, outputs). `rows(x)` is x as a matrix of T B rows."""
        y = rows(x) @ self.weight.value.T  # (1.1)
        if self.bias is not None:
            y += self.bias.value
        return y.reshape(*x.shape[:-1], -1), x

    def backward(self, dy: Array, x: Array) -> Array:
        """Add into each parameter's `grad`, and return dx.

        weight: (1.3)
        bias: (1.4)
        x: (1.2)
        """
        raise NotImplementedError
