"""The linear layer. Derivation: derivations/01-linear.md."""

from scratchnmt.backend import Array, gemm, rows
from scratchnmt.layers.base import Layer, Parameter, as_reals


class Linear(Layer):
    """y = W x + b for every vector x along the last axis.

    A time loop calls `apply` and `input_backward` at each step, and `weight_backward` once for
    all steps afterwards.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        self.weight = Parameter(outputs, inputs)
        self.bias = Parameter(outputs) if bias else None

    def forward(self, x: Array) -> tuple[Array, Array]:
        """(..., inputs) to (..., outputs). The cache is x."""
        x = as_reals(x)
        return self.apply(rows(x)).reshape(*x.shape[:-1], -1), x

    def backward(self, dy: Array, x: Array) -> Array:
        self.weight_backward(dy, x)  # (1.3) and (1.4)
        return self.input_backward(rows(as_reals(dy))).reshape(x.shape)  # (1.2)

    def apply(self, x: Array, out: Array | None = None) -> Array:
        """(N, inputs) to (N, outputs), which is written to `out` if that is given."""
        y = gemm(x, self.weight.value.T, out)  # (1.1)
        if self.bias is not None:
            y += self.bias.value
        return y

    def input_backward(self, dy: Array, out: Array | None = None, add: bool = False) -> Array:
        """The gradient of x, which is written to `out` or, with `add`, added to it."""
        return gemm(dy, self.weight.value, out, accumulate=add)  # (1.2)

    def weight_backward(self, dy: Array, x: Array) -> None:
        gemm(rows(dy).T, rows(x), self.weight.grad, accumulate=True)  # (1.3)
        if self.bias is not None:
            self.bias.grad += rows(dy).sum(axis=0)  # (1.4)
