"""The Transformer of Vaswani et al., with normalisation before each sublayer.

Derivation: derivations/31-transformer.md. Its width d is the size of an embedding.
"""

from typing import Any, ClassVar, NamedTuple

from scratchnmt.backend import Array
from scratchnmt.errors import UserError
from scratchnmt.layers import Dropout, Identity, LayerNorm, Positions, RotaryAttention
from scratchnmt.layers.cache import KeyValueCache
from scratchnmt.layers.heads import join_heads
from scratchnmt.layers.layer_norm import NormCache
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.blocks import (
    DecoderBlock,
    DecoderBlockCache,
    EncoderBlock,
    EncoderBlockCache,
    SublayerCache,
)
from scratchnmt.models.config import ModelConfig
from scratchnmt.options import Option

SMALL = {
    "embed_size": 128,
    "feedforward_size": 256,
    "encoder_layers": 3,
    "decoder_layers": 2,
    "dropout": 0.1,
    "embedding_dropout": 0.1,
    "lr": 4e-3,
    "warmup": 0.1,
}
"""What this architecture changes in the preset `small`."""


class Source(NamedTuple):
    """What the decoder reads in training."""

    states: Array  # (S, B, d)
    lengths: Array  # (B,)


class RememberedSource(NamedTuple):
    """What it reads in a search."""

    kv: list[list[Array]]  # for each block, the keys and the values (B, A, S, n) of the states
    lengths: Array  # (B,)


class EncodeCache(NamedTuple):
    blocks: list[EncoderBlockCache]
    norm: NormCache
    mask: Array | None


def weights_of(cache: SublayerCache) -> Array:
    """The attention weights (A, B, T, S) of a sublayer."""
    return cache.f.attention.alpha.swapaxes(0, 1)


class Transformer(EncoderDecoder):
    """Attention alone. No step waits for another, so training has no loop over time."""

    OPTIONS = EncoderDecoder.OPTIONS | {
        "heads": Option(4, "Attention heads; they must divide --embed-size.", (1, 64)),
        "feedforward_size": Option(512, "Inner size of a feed-forward block.", (1, 32768)),
        "decoder_layers": Option(1, "Depth of the decoder.", (1, 32)),
        "rotary": Option(False, "Turn queries and keys by their positions; add no codes."),
    }
    UNUSED: ClassVar[dict[str, str]] = {
        "hidden_size": "Its width is --embed-size.",
        "layer_norm": "It always normalises.",
    }
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "small": SMALL,
        "best": SMALL | {"encoder_layers": 4, "weight_decay": 0.1},
        "demo": {
            "embed_size": 64,
            "heads": 2,
            "feedforward_size": 128,
            "encoder_layers": 2,
            "lr": 8e-3,
        },
    }
    CHECKS: ClassVar[list[dict[str, Any]]] = [
        {"embed_size": 4, "feedforward_size": 3, "heads": 2, "decoder_layers": 2},
        {"embed_size": 4, "feedforward_size": 3, "heads": 1, "rotary": True},
    ]
    EXPLAIN: ClassVar[dict[str, str]] = {
        "encoder": "source 31.2 31.3 31.4 31.5",
        "decoder": "target 31.6 31.7 31.8 25.2 31.9 19.4 12 13",
        "backward": "7.5 31.10 31.11 31.12 2.2",
    }

    def __init__(self, config: ModelConfig) -> None:
        d = config.embed_size
        super().__init__(config, output_size=d)
        block = d, self.options["heads"], self.options["feedforward_size"], config.dropout
        self.positions: Any = Positions()
        self.encoder = [EncoderBlock(*block) for _ in range(config.encoder_layers)]
        self.encoder_norm: Any = LayerNorm(d)
        self.encoder_dropout = Dropout(config.encoder_dropout)
        self.decoder = [DecoderBlock(*block) for _ in range(self.options["decoder_layers"])]
        self.output.norm = LayerNorm(d)  # (31.10) needs it, with or without --layer-norm
        if self.options.get("rotary"):  # derivations/41-rotary.md
            self.positions = Identity()
            for blocks, causal in (self.encoder, False), (self.decoder, True):
                for each in blocks:
                    each.attention.f = RotaryAttention(d, self.options["heads"], causal)

    @classmethod
    def check(cls, config: ModelConfig) -> None:
        super().check(config)
        heads = config.own.get("heads", cls.OPTIONS["heads"].default)
        if config.embed_size % heads:
            raise UserError(
                f"--embed-size {config.embed_size} cannot be cut into {heads} equal heads. "
                "Make it a multiple of --heads."
            )
        if config.own.get("rotary") and config.embed_size // heads % 2:
            raise UserError(
                "--rotary needs heads of even size. Change --heads, or add --no-rotary."
            )

    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, EncodeCache]:
        x, _ = self.positions.forward(x)  # (31.2)
        caches = []
        for block in self.encoder:
            x, cache = block.forward(x, lengths, key)  # (31.3) and (31.4)
            caches.append(cache)
        states, norm_cache = self.encoder_norm.forward(x)  # (31.5)
        states, mask = self.encoder_dropout.forward(states, key)
        return Context(Source(states, lengths), state=None), EncodeCache(caches, norm_cache, mask)

    def decode(
        self, y: Array, context: Context, key: Array | None
    ) -> tuple[Array, None, list[DecoderBlockCache]]:
        states, lengths = context.memory
        y, _ = self.positions.forward(y)  # (31.6)
        caches = []
        for block in self.decoder:
            y, cache = block.forward(y, states, lengths, key)  # (31.7) to (31.9)
            caches.append(cache)
        return y, None, caches

    def decode_backward(self, dy: Array, cache: list[DecoderBlockCache]) -> tuple[Array, Array]:
        dstates: Any = 0
        for block, block_cache in zip(reversed(self.decoder), reversed(cache)):
            dy, term = block.backward(dy, block_cache)  # (31.11)
            dstates = dstates + term  # (31.12) every block reads the encoder's states
        return self.positions.backward(dy, None), dstates  # (24.4)

    def encode_backward(self, dstates: Array, cache: EncodeCache) -> Array:
        dstates = self.encoder_dropout.backward(dstates, cache.mask)  # (6.3)
        dx = self.encoder_norm.backward(dstates, cache.norm)  # (19.8)
        for block, block_cache in zip(reversed(self.encoder), reversed(cache.blocks)):
            dx = block.backward(dx, block_cache)  # (31.11)
        return self.positions.backward(dx, None)  # (24.4)

    def attention_weights(self, cache: list[DecoderBlockCache]) -> Array:
        """The mean of the heads of the last block but one, which aligns words best."""
        return weights_of(cache[-2:][0].cross).mean(axis=0).swapaxes(0, 1)

    # The search calls the rest. Derivation: derivations/32-cache.md.

    def start(self, source: Array, lengths: Array) -> Context:
        states = super().start(source, lengths).memory.states
        kv = [block.cross.f.remember(states) for block in self.decoder]
        cache = KeyValueCache.begin(len(self.decoder), self.options["heads"], join_heads(kv[0][0]))
        return Context(RememberedSource(kv, lengths), state=cache)

    def advance(self, previous: Array, context: Context) -> tuple[Array, KeyValueCache]:
        (kv, lengths), cache = context
        y, _ = self.target_words.forward(previous[None], None)
        y, _ = self.positions.forward(y, cache.position)  # (31.6)
        for layer, block in enumerate(self.decoder):
            y = block.step(y, cache.of_layer(layer), kv[layer], lengths)  # (31.7) to (31.9)
        return y[0], cache.advanced()

    def reorder(self, state: KeyValueCache, rows: Array) -> KeyValueCache:
        return state.reordered(rows)

    def make_room(self, state: KeyValueCache, steps: int) -> KeyValueCache:
        return state.with_room(steps)
