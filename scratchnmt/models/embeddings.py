"""What every model begins and ends with: from ids to vectors, and from vectors to logits."""

from typing import Any, NamedTuple

from scratchnmt.backend import Array
from scratchnmt.layers import Dropout, Embedding, Identity, Layer, LayerNorm, Linear
from scratchnmt.layers.layer_norm import NormCache
from scratchnmt.models.config import ModelConfig


class WordsCache(NamedTuple):
    ids: Array  # (T, B)
    word_mask: Array | None
    unit_mask: Array | None


class Words(Layer):
    """An embedding, then dropout of whole words and of single units."""

    def __init__(self, vocabulary: int, config: ModelConfig) -> None:
        scale = config.embed_size**0.5 if config.scale_embeddings else 1.0
        self.embedding = Embedding(vocabulary, config.embed_size, scale)
        self.word_dropout = Dropout(config.word_dropout, whole_vectors=True)
        self.dropout = Dropout(config.embedding_dropout)

    def forward(self, ids: Array, key: Array | None) -> tuple[Array, WordsCache]:
        """(T, B) to (T, B, e)."""
        x, _ = self.embedding.forward(ids)
        x, word_mask = self.word_dropout.forward(x, key)
        x, unit_mask = self.dropout.forward(x, key)
        return x, WordsCache(ids, word_mask, unit_mask)

    def backward(self, dx: Array, cache: WordsCache) -> None:
        dx = self.dropout.backward(dx, cache.unit_mask)  # (6.3)
        dx = self.word_dropout.backward(dx, cache.word_mask)  # (6.3)
        self.embedding.backward(dx, cache.ids)  # (2.2)


class OutputCache(NamedTuple):
    bridge: Array | None
    norm: NormCache | None
    projection: Array


class Output(Layer):
    """The logits of the next piece, W_vocab o. In the course's model only `projection` is there.

    With tied embeddings W_vocab is the target embedding table itself. Both uses add into the one
    gradient, as (2.3) asks. A `bridge` then makes up any difference in size.
    """

    def __init__(self, size: int, config: ModelConfig, target: Embedding) -> None:
        width = config.embed_size if config.tie_embeddings else size
        self.bridge: Any = Linear(size, width, bias=False) if width != size else Identity()
        self.norm: Any = LayerNorm(width) if config.layer_norm else Identity()
        self.projection = Linear(width, config.target_vocab, bias=False)
        if config.tie_embeddings:
            self.projection.weight = target.weight

    def forward(self, x: Array) -> tuple[Array, OutputCache]:
        """(..., size) to (..., V)."""
        bridged, bridge_cache = self.bridge.forward(x)
        normalised, norm_cache = self.norm.forward(bridged)
        logits, projection_cache = self.projection.forward(normalised)
        return logits, OutputCache(bridge_cache, norm_cache, projection_cache)

    def backward(self, dy: Array, cache: OutputCache) -> Array:
        dnormalised = self.projection.backward(dy, cache.projection)  # (8.1), by (1.2) and (1.3)
        dbridged = self.norm.backward(dnormalised, cache.norm)  # (19.5) to (19.8)
        return self.bridge.backward(dbridged, cache.bridge)  # (1.2) and (1.3)
