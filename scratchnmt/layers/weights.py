"""Flat buffers that hold all of a model's parameters."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from scratchnmt.backend import Array, Resident, current
from scratchnmt.layers.base import Layer
from scratchnmt.layers.dropout import number_sites


class Weights:
    """Moves a layer's parameters to the active device, as views into two flat buffers.

    Clipping, the update, averaging and the sum over processes then each touch one array. The
    parameters keep their values, which in a new layer are zeros: `initialise` or `load` them.
    """

    ALIGNMENT = 64  # elements; tensor cores want every matrix to start on a round address
    values, grads = Resident(), Resident()

    def __init__(self, layer: Layer, dtype: DTypeLike = np.float32) -> None:
        number_sites(layer)
        self.device = current()
        self.parameters = layer.parameters()
        self.offsets: dict[str, int] = {}
        size = 0
        for name, parameter in self.parameters.items():
            self.offsets[name] = size
            size += -(-parameter.value.size // self.ALIGNMENT) * self.ALIGNMENT
        size += -size % 1024  # a kernel takes so many elements at a time
        self.values = self.device.weights(size, dtype)
        self.grads = self.device.zeros((size,), dtype)
        values, grads = self.split(self.values), self.split(self.grads)
        for name, parameter in self.parameters.items():
            held = parameter.value
            if not isinstance(held, np.ndarray):  # it is on a GPU already
                values[name][...] = held
            elif held.any():  # copying a new layer's zeros would only take time
                values[name][...] = self.device.from_host(held)
            parameter.value, parameter.grad = values[name], grads[name]

    def split(self, flat: Array) -> dict[str, Array]:
        """Views of a buffer laid out like `values`, by parameter name."""
        return {
            name: flat[self.offsets[name] :][: p.value.size].reshape(p.value.shape)
            for name, p in self.parameters.items()
        }

    def load(self, tensors: Mapping[str, Array]) -> None:
        """Set every parameter from a host array of its name."""
        for name, parameter in self.parameters.items():
            parameter.value[...] = self.device.from_host(tensors[name])

    def initialise(self, seed: int, uniform: float = 0.0) -> None:
        """Draw every parameter as it asks to be drawn or, given `uniform`, within +-uniform."""
        rng = np.random.default_rng(seed)
        for parameter in self.parameters.values():
            noise = rng.random(parameter.value.shape, np.float32) * 2 - 1  # variance 1/3
            if uniform and not parameter.is_gain:
                drawn = noise * uniform
            else:
                drawn = parameter.mean + noise * parameter.std * 3**0.5
            parameter.value[...] = self.device.from_host(drawn)
