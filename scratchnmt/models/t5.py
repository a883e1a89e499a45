"""T5 (Raffel et al., 2020), Flan-T5 and mT5: our Transformer with other layers in its blocks.

Derivation: derivations/38-published-models.md.
"""

from typing import Any, ClassVar

from scratchnmt.errors import UserError
from scratchnmt.layers import (
    GatedFeedForward,
    Identity,
    Linear,
    RelativeAttention,
    RelativePositions,
    RMSNorm,
)
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.transformer import Transformer
from scratchnmt.options import Option

TINY = {"embed_size": 4, "feedforward_size": 3, "heads": 2, "buckets": 4, "max_distance": 3}


class T5(Transformer):
    """RMSNorm, no biases, and positions that enter only through the scores of self-attention."""

    OPTIONS = {name: each for name, each in Transformer.OPTIONS.items() if name != "rotary"} | {
        "head_size": Option(0, "Size of a head; 0 is --embed-size over --heads.", (0, 1024)),
        "gated": Option(False, "Gate the feed-forward blocks, as Flan-T5 and mT5 do."),
        "buckets": Option(32, "Classes of distance that attention tells apart.", (4, 1024)),
        "max_distance": Option(128, "Distance from which all positions are alike.", (3, 65536)),
    }
    PRESETS = Transformer.PRESETS | {"published": {"lr": 5e-4}}
    CHECKS: ClassVar[list[dict[str, Any]]] = [
        TINY | {"decoder_layers": 2},
        TINY | {"head_size": 3, "gated": True},
    ]
    EXPLAIN: ClassVar[dict[str, str]] = {
        "encoder": "source 36.3 t5.feed_forward t5.states",
        "decoder": "target t5.causal 31.8 t5.alpha t5.top 35.2 12 13",
        "backward": "7.5 35.5 31.11 31.12 2.2",
    }

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        d, heads = config.embed_size, self.options["heads"]
        width = heads * self.options["head_size"] or d  # of all heads, side by side
        self.positions = Identity()
        self.encoder_norm, self.output.norm = RMSNorm(d), RMSNorm(d)
        for blocks, causal in (self.encoder, False), (self.decoder, True):
            buckets, far = self.options["buckets"], self.options["max_distance"]
            shared = RelativePositions(heads, buckets, far, causal)  # by all blocks of a stack
            for block in blocks:
                block.attention.norm, block.feed_forward.norm = RMSNorm(d), RMSNorm(d)
                own = block.attention.f
                own.qkv, own.output = Linear(d, 3 * width, False), Linear(width, d, False)
                own.attention = RelativeAttention(shared)
                own.qkv.weight.std /= (width // heads) ** 0.25  # which keeps the first scores small
                if self.options["gated"]:
                    block.feed_forward.f = GatedFeedForward(d, self.options["feedforward_size"])
                block.feed_forward.f.first.bias = block.feed_forward.f.second.bias = None
        for block in self.decoder:
            block.cross.norm, cross = RMSNorm(d), block.cross.f
            cross.q, cross.kv = Linear(d, width, False), Linear(d, 2 * width, False)
            cross.attention, cross.output = RelativeAttention(), Linear(width, d, False)
            cross.q.weight.std /= (width // heads) ** 0.5

    @classmethod
    def check(cls, config: ModelConfig) -> None:
        own = {name: option.default for name, option in cls.OPTIONS.items()} | dict(config.own)
        if not own["head_size"] or config.decoder_input != "both":
            super().check(config)
        if own["max_distance"] <= own["buckets"] // 2:
            raise UserError("--max-distance must be more than half of --buckets.")
