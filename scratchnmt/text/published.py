"""The tokenizer of a model that was trained elsewhere, such as T5 or an OPUS-MT model."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from scratchnmt.text.ids import BOS, EOS, PAD, UNK
from scratchnmt.text.subwords import load_processor
from scratchnmt.text.tokenizer_base import SPACE, SPECIAL_PIECES, Tokenizer, one_line

TAG = re.compile(r">>[^\s<>]+<<")
"""How a source tells a Marian model of several targets which language to write."""
RESERVED = re.compile(rf"{SPACE}?<(extra_id|unused)_\d+>|{TAG.pattern}")
"""Pieces that are no text."""


class PublishedTokenizer(Tokenizer):
    """SentencePiece cuts the text, and `names` lists the pieces by their ids.

    A source has a `prefix`, which may be empty. It is put before each text, and </s> after it.
    """

    tag = "published"

    def __init__(self, model: bytes, names: Sequence[str], prefix: str | None = None) -> None:
        if tuple(names[: len(SPECIAL_PIECES)]) != SPECIAL_PIECES or len(set(names)) < len(names):
            raise ValueError("the vocabulary lacks a special piece, or has a piece twice")
        self.model, self.names, self.prefix = model, list(names), prefix
        self.processor = load_processor(model)

    def cut(self, text: str) -> list[str]:
        """The pieces of the text alone. A run of unknown characters is one piece."""
        pieces: list[str] = self.processor.encode(one_line(text), out_type=str)
        return pieces

    def encode(self, text: str) -> list[int]:
        if self.prefix is None:
            return self.numbered(self.cut(text))
        own = TAG.match(text)  # a line's own tag takes the place of the model's
        text = text if own and own[0] in self.table else self.prefix + text
        if (tag := TAG.match(text)) and tag[0] in self.table:
            return [*self.numbered([tag[0], *self.cut(text[tag.end() :])]), EOS]
        return [*self.numbered(self.cut(text)), EOS]

    def numbered(self, pieces: list[str]) -> list[int]:
        return [max(self.table.get(piece, UNK), UNK) for piece in pieces]  # "<s>" is not BOS

    def decode(self, ids: Iterable[int]) -> str:
        pieces = self.pieces(i for i in ids if i >= UNK)
        text = self.processor.decode_pieces(pieces).replace(SPACE, " ") if pieces else ""
        return one_line(text).strip(" ").removeprefix((self.prefix or "").strip()).lstrip(" ")

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self.names[i] for i in ids]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def unwritable(self) -> list[int]:
        reserved = (i for i, name in enumerate(self.names) if RESERVED.fullmatch(name))
        return [PAD, BOS, UNK, *reserved]

    def dump(self) -> bytes:
        header = {"prefix": self.prefix, "names": self.names}
        return json.dumps(header).encode() + b"\n" + self.model

    @classmethod
    def restore(cls, payload: bytes) -> PublishedTokenizer:
        header, _, model = payload.partition(b"\n")
        return cls(model, **json.loads(header))
