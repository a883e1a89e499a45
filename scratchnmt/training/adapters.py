"""Training a model through low-rank adapters, and merging them into it again."""

from collections.abc import Mapping
from typing import Any

from scratchnmt.backend import Array, current
from scratchnmt.layers import Embedding, Layer, Linear, Parameter
from scratchnmt.layers.low_rank import LowRank, LowRankEmbedding


class Adapters:
    """Freezes each linear layer and embedding table of a model, and gives it an adapter.

    Gains, biases and T5's table of positions are small, and go on learning as they are.
    """

    def __init__(self, model: Layer, rank: int) -> None:
        self.original = model.parameters()  # under the names by which the model is saved
        self.adapted: dict[Parameter, LowRank] = {}
        for _, holder in list(model.sublayers()):
            for name, layer in vars(holder).items():
                if type(layer) in (Linear, Embedding):
                    setattr(holder, name, self.in_place_of(layer, rank))

    def in_place_of(self, layer: Any, rank: int) -> Layer:
        """Layers that shared a matrix share its adapter."""
        if (weight := layer.weight) not in self.adapted:
            self.adapted[weight] = LowRank(weight.value, min(rank, *weight.value.shape))
        if isinstance(layer, Embedding):
            return LowRankEmbedding(self.adapted[weight], layer.scale)
        self.adapted[weight].bias = layer.bias
        return self.adapted[weight]

    def load(self, tensors: Mapping[str, Array]) -> None:
        """Set all but the adapters from the tensors of a saved model."""
        for name, parameter in self.original.items():
            array = self.adapted[parameter].frozen if parameter in self.adapted else parameter.value
            array[...] = current().from_host(tensors[name])

    def merged(self) -> dict[str, Array]:
        """The tensors of an ordinary model that computes the same."""
        return {
            name: self.adapted[p].merged() if p in self.adapted else current().to_host(p.value)
            for name, p in self.original.items()
        }
