"""What every layer is made of: parameters, and other layers."""

import math
from abc import ABC
from collections.abc import Iterator, Mapping
from typing import Any

from scratchnmt.backend import Array, Resident, Stateless
from scratchnmt.backend.memory import zeros


class Parameter:
    """A trainable tensor, `value`, and the gradient of the loss with respect to it, `grad`.

    `Weights.initialise` draws it around `mean` with deviation `std`. By default that is
    1 / sqrt(inputs) for a matrix, which keeps its output as large as its input, and 0 for a vector.
    """

    value, grad = Resident(), Resident()  # arrays on the device
    is_gain = False  # a gain starts at its mean under any recipe: near 0 it would silence its layer

    def __init__(self, *shape: int, std: float | None = None, mean: float | Array = 0.0) -> None:
        default = math.prod(shape[1:]) ** -0.5 if len(shape) > 1 else 0.0
        self.std = default if std is None else std
        self.mean = mean
        self.value, self.grad = zeros(shape), zeros(shape)


def members(holder: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """What a dict, list or tuple holds, however deeply nested, each with its dotted path."""
    for name, member in holder.items() if isinstance(holder, Mapping) else enumerate(holder):
        if isinstance(member, Mapping | list | tuple):
            yield from members(member, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", member


class Layer(Stateless, ABC):
    """A function with parameters and a hand-written derivative.

        y, cache = layer.forward(x)       # keeps nothing on the layer
        dx = layer.backward(dy, cache)    # adds into the parameters' gradients

    Parameters and layers are found among its attributes, also inside lists, tuples and dicts.
    """

    def sublayers(self, prefix: str = "") -> Iterator[tuple[str, "Layer"]]:
        """This layer and all those within it, each once, with its dotted path."""
        seen: set[int] = set()

        def visit(path: str, layer: Layer) -> Iterator[tuple[str, Layer]]:
            seen.add(id(layer))
            yield path, layer
            for name, member in members(vars(layer), path):
                if isinstance(member, Layer) and id(member) not in seen:
                    yield from visit(f"{name}.", member)

        return visit(prefix, self)

    def parameters(self) -> dict[str, Parameter]:
        """Every parameter by name. One that two layers share appears once, under its first name."""
        names: dict[Parameter, str] = {}
        for prefix, layer in self.sublayers():
            for name, member in members(vars(layer), prefix):
                if isinstance(member, Parameter):
                    names.setdefault(member, name)
        return {name: parameter for parameter, name in names.items()}

    def __repr__(self) -> str:
        """A tree of the layers, with the shape of each parameter."""
        count = sum(parameter.value.size for parameter in self.parameters().values())
        lines = []
        for path, layer in self.sublayers():
            own = [(n, p) for n, p in members(vars(layer)) if isinstance(p, Parameter)]
            shapes = ", ".join(f"{name} {parameter.value.shape}" for name, parameter in own)
            title = f"  {path[:-1]}: " if path else ""
            if not isinstance(layer, Identity) or not path:
                lines.append(f"{title}{type(layer).__name__}  {shapes}".rstrip())
        return "\n".join([*lines, f"  {count:,} parameters"])


class Identity(Layer):
    """Stands in the place of a layer that is left out."""

    def forward(self, x: Array, *ignored: Any) -> tuple[Array, None]:
        return x, None

    def backward(self, dy: Array, cache: None) -> Array:
        return dy  # (1.2), with the identity matrix as W
