"""What importing and exporting must know of a family of published models."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.errors import UserError
from scratchnmt.exchange.hub import Repository
from scratchnmt.models import ARCHITECTURES, ModelConfig
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.published import PublishedTokenizer
from scratchnmt.text.tokenizer_base import SPECIAL_PIECES

Tensors = dict[str, Array]
Settings = Mapping[str, Any]

SOURCE, TARGET = "source_words.embedding.weight", "target_words.embedding.weight"
PROJECTION = "output.projection.weight"
IN_A_BLOCK = re.compile(r"\.\d+\.")

SWAPPED = {"<pad>": "<s>", "<s>": "<pad>"}
"""Their decoders start from <pad>, as ours do from <s>, so the two pieces change names."""


class Vocabulary(NamedTuple):
    """One side's pieces, in their order and by their names."""

    model: bytes  # of SentencePiece
    names: list[str]

    def tokenizer(self, prefix: str | None = None) -> PublishedTokenizer:
        others = [name for name in self.names if name not in SPECIAL_PIECES]
        return PublishedTokenizer(self.model, [*SPECIAL_PIECES, *others], prefix)

    def inwards(self, table: Array) -> Array:
        """Their rows in our order. If they have no <s>, our <pad> is a copy of theirs."""
        if len(table) != len(self.names):
            raise ValueError(f"{len(self.names):,} pieces have {len(table):,} rows")
        rows = {SWAPPED.get(name, name): row for row, name in enumerate(self.names)}
        return table[[rows.get(name, rows["<s>"]) for name in self.tokenizer().names]]

    def outwards(self, table: Array, ours: PublishedTokenizer) -> Array:
        return table[[ours.table[SWAPPED.get(name, name)] for name in self.names]]

    def unwritable(self, ours: PublishedTokenizer) -> list[int]:
        """Their ids for the pieces that a search must not write."""
        banned = {SWAPPED.get(name, name) for name in ours.pieces(ours.unwritable)}
        return [i for i, name in enumerate(self.names) if name in banned]


class Family(ABC):
    """Converts between one of our architectures and its form in transformers."""

    arch: ClassVar[str]

    @abstractmethod
    def check(self, theirs: Settings) -> None:
        """Refuse a config.json that asks for what the architecture cannot do."""

    @abstractmethod
    def vocabularies(self, files: Repository, theirs: Settings) -> tuple[Vocabulary, Vocabulary]:
        """The source's and the target's."""

    @abstractmethod
    def prefix(self, theirs: Settings, source: Vocabulary, pair: Sequence[str] | None) -> str:
        """What a source must begin with, for the model to translate between these languages."""

    @abstractmethod
    def read(
        self, theirs: Settings, tensors: Tensors, source: Vocabulary, target: Vocabulary
    ) -> tuple[ModelConfig, Tensors]:
        """Our configuration and our tensors."""

    @abstractmethod
    def write(self, metadata: Metadata, ours: Tensors) -> tuple[Tensors, dict[str, Any]]:
        """Their tensors, and their other files by name, each as bytes or as a value for JSON."""

    @abstractmethod
    def names(self, config: ModelConfig) -> Iterator[tuple[str, list[str]]]:
        """Each tensor of our blocks, with those of theirs that it holds one above the other."""

    def blocks_in(self, config: ModelConfig, tensors: Tensors) -> Tensors:
        ours = {
            name: np.concatenate([tensors.pop(part) for part in parts])
            for name, parts in self.names(config)
        }
        # Old T5 files hold a table of positions for cross-attention, which nothing reads.
        if left := [n for n in tensors if IN_A_BLOCK.search(n) and "EncDecAttention.rel" not in n]:
            raise ValueError(f"config.json has no place for {min(left)}")
        return ours

    def blocks_out(self, config: ModelConfig, ours: Tensors) -> Tensors:
        return {
            part: tensor
            for name, parts in self.names(config)
            for part, tensor in zip(parts, np.split(ours[name], len(parts)))
        }

    def options(self, config: ModelConfig) -> dict[str, Any]:
        defaults = ARCHITECTURES[self.arch].OPTIONS
        return {name: config.own.get(name, option.default) for name, option in defaults.items()}


def require(theirs: Settings, name: str, *allowed: Any) -> None:
    """A key that config.json leaves out is taken to have the first allowed value."""
    if (value := theirs.get(name, allowed[0])) not in allowed:
        raise UserError(
            f"This model has {name} = {value}, and only {' or '.join(map(str, allowed))} "
            "can be imported."
        )
