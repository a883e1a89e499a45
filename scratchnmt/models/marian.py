"""The Transformer as Marian builds it, which is the shape of the OPUS-MT models.

Derivation: derivations/38-published-models.md.
"""

from typing import Any, ClassVar

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Identity, Linear, Parameter, Positions, SwishFeedForward
from scratchnmt.layers.positions import sinusoids
from scratchnmt.models.blocks import Sublayer, SublayerCache
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.transformer import Transformer
from scratchnmt.options import Option

TINY = {"embed_size": 4, "feedforward_size": 3, "heads": 2}


class PostNormSublayer(Sublayer):
    """y = norm(x + dropout(f(x, *others))), as in the first Transformer."""

    def forward(self, x: Array, *others: Array, key: Array | None) -> tuple[Array, SublayerCache]:
        """(T, B, d) to the same."""
        change, f_cache = self.f.forward(x, *others)
        change, mask = self.dropout.forward(change, key)
        y, norm_cache = self.norm.forward(x + change)  # (38.1)
        return y, SublayerCache(norm_cache, f_cache, mask)

    def backward(self, dy: Array, cache: SublayerCache) -> tuple[Array, ...]:
        """The gradient of x, and then that of the encoder's states if f read them."""
        dsum = self.norm.backward(dy, cache.norm)  # (19.8)
        found = self.f.backward(self.dropout.backward(dsum, cache.mask), cache.f)
        dx, *dothers = found if isinstance(found, tuple) else [found]
        return dsum + dx, *dothers  # (38.2)

    def step(self, x: Array, *others: Any) -> Array:
        return self.norm.forward(x + self.f.step(x, *others))[0]  # (38.1)


class SinesFirst(Positions):
    """The same codes in another order: all the sines, and then all the cosines."""

    def forward(self, x: Array, first: Array | int = 0) -> tuple[Array, None]:
        codes = sinusoids(first + np.arange(len(x), like=x), x.shape[2])
        codes = np.concatenate([codes[:, 0::2], codes[:, 1::2]], axis=1)  # (38.3)
        return x + codes.astype(np.promote_types(x.dtype, np.float32))[:, None], None  # (24.3)


class Marian(Transformer):
    """Normalisation after each residual sum, swish, and a bias in every linear layer."""

    OPTIONS = {name: each for name, each in Transformer.OPTIONS.items() if name != "rotary"} | {
        "activation": Option("swish", "What a feed-forward block applies.", ("swish", "relu")),
    }
    PRESETS = Transformer.PRESETS | {"published": {"lr": 5e-5}}
    CHECKS: ClassVar[list[dict[str, Any]]] = [
        TINY | {"decoder_layers": 2},
        TINY | {"activation": "relu"},
    ]
    EXPLAIN: ClassVar[dict[str, str]] = {
        "encoder": "source 38.3 marian.attention 38.1",
        "decoder": "target 31.6 31.7 31.8 25.2 marian.top 12 13",
        "backward": "7.5 38.2 31.12 2.2",
    }

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d = config.embed_size
        self.positions = SinesFirst()
        self.encoder_norm, self.output.norm = Identity(), Identity()  # each block ends with one
        for block in list[Any]([*self.encoder, *self.decoder]):
            if self.options["activation"] == "swish":
                block.feed_forward.f = SwishFeedForward(d, self.options["feedforward_size"])
            for name, sublayer in vars(block).items():
                setattr(block, name, PostNormSublayer(sublayer.f, d, config.dropout))
        for _, layer in self.sublayers():
            if isinstance(layer, Linear):
                layer.bias = Parameter(len(layer.weight.value))  # (38.4) for the logits too
