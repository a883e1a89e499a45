"""Everything that decides a model's shape and behaviour."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelConfig:
    """The defaults add nothing to the published models. `train --help` has the meanings."""

    source_vocab: int
    target_vocab: int
    arch: str = "luong"
    embed_size: int = 256
    hidden_size: int = 256
    decoder_input: str = "both"
    encoder_layers: int = 1
    layer_norm: bool = False
    tie_embeddings: bool = False
    scale_embeddings: bool = False
    dropout: float = 0.0
    embedding_dropout: float = 0.0
    encoder_dropout: float = 0.0
    word_dropout: float = 0.0
    own: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Values for the architecture's `OPTIONS`. One that is left out has its default."""
