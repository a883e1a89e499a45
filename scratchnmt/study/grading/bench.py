"""Running a student's layer and ours on the same weights, with inputs of our choice."""

from typing import Any

import numpy as np

from scratchnmt.backend import CPU, Array
from scratchnmt.checking.gradcheck import fresh, leaves, mapped


class Bench:
    """Random weights for `plain(*arguments)`, a layer as its exercise hands it out."""

    def __init__(self, plain: Any, *arguments: Any) -> None:
        self.plain, self.arguments, self.rng = plain, arguments, np.random.default_rng(0)
        parameters = plain(*arguments).parameters()
        self.weights = {name: self.draw(*p.value.shape) for name, p in parameters.items()}

    def draw(self, *shape: int) -> Array:
        return self.rng.uniform(-0.9, 0.9, shape)

    def build(self, kind: Any) -> Any:
        layer = kind(*self.arguments)
        for name, parameter in layer.parameters().items():
            parameter.value = fresh(self.weights.get(name, parameter.value))
            parameter.grad = np.zeros_like(parameter.value)
        return layer

    def cache(self, *inputs: Any) -> Any:
        """The values of the forward pass, under the exercise's names."""
        return self.build(self.plain).forward(*inputs)[1]

    def gradients(self, kind: Any, dy: Any, **inputs: Array) -> dict[str, Array]:
        """What the backward pass of `kind` gives for each weight, and each input of floats."""
        layer = self.build(kind)
        with CPU.active():
            cache = layer.forward(*map(fresh, inputs.values()))[1]
            returned = layer.backward(mapped(fresh, dy), cache)
        names = [name for name, value in inputs.items() if value.dtype.kind == "f"]
        dinputs = (np.array(leaf) for _, leaf in leaves(returned) if leaf is not None)
        return dict(zip(names, dinputs)) | {n: layer.parameters()[n].grad for n in self.weights}
