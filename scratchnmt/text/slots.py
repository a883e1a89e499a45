"""A tokenizer with reserved pieces, called slots, that stand in for kept spans.

Derivation: derivations/23-kept-spans.md.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from enum import Enum
from itertools import groupby

from scratchnmt.text.conventions import Conventions
from scratchnmt.text.tokenizer_base import SPECIAL_PIECES, Tokenizer


class Kind(Enum):
    """What a slot stands for. The value holds its ids, which are the same on both sides."""

    NAME = range(4, 10)  # or a URL or a placeholder, which likewise take no article
    WORD = range(10, 14)  # such as a glossary's term
    NUMBER = range(14, 20)
    MARK = range(20, 28)  # a tag or an emoji, which has no part in the grammar


SLOTS = range(len(SPECIAL_PIECES), Kind.MARK.value.stop)
_NAMES = [f"<{kind.name.lower()}{n + 1}>" for kind in Kind for n in range(len(kind.value))]
_UNKNOWN = "\ue000"  # a private character, which joins no piece


class SlotTokenizer(Tokenizer):
    """Another tokenizer, whose ids move up to make room for the slots. No text encodes to one."""

    tag = "slots"

    def __init__(self, inner: Tokenizer, conventions: Conventions) -> None:
        self.inner, self.conventions = inner, conventions
        own = inner.pieces(range(len(inner)))
        self._pieces = [*own[: SLOTS.start], *_NAMES, *own[SLOTS.start :]]

    def encode(self, text: str) -> list[int]:
        return _outer(self.inner.encode(text))

    def encode_all(self, lines: Sequence[str]) -> list[list[int]]:
        return list(map(_outer, self.inner.encode_all(lines)))

    def encode_rest(self, text: str) -> list[int]:
        """Encode text that follows a slot, and so begins with a space only if it has one."""
        return self.encode(_UNKNOWN + text)[len(self.encode(_UNKNOWN)) :]

    def decode(self, ids: Iterable[int]) -> str:
        """A slot is spelt by its name. `masking.Masked.restore` puts its span there instead."""
        parts = []
        for is_slot, group in groupby(map(int, ids), SLOTS.__contains__):
            run = list(group)
            parts += self.pieces(run) if is_slot else [self.inner.decode(_inner(run))]
        return " ".join(filter(None, parts))

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._pieces[i] for i in ids]

    def __len__(self) -> int:
        return len(self.inner) + len(SLOTS)

    def dump(self) -> bytes:
        return json.dumps(asdict(self.conventions)).encode() + b"\n" + self.inner.to_bytes()

    @classmethod
    def restore(cls, payload: bytes) -> SlotTokenizer:
        conventions, _, inner = payload.partition(b"\n")
        fields = json.loads(conventions)
        fields.pop("named_numbers", None)  # the months, which format 2 learnt from the corpus
        return cls(Tokenizer.from_bytes(inner), Conventions(**fields))


def _outer(ids: list[int]) -> list[int]:
    first, count = SLOTS.start, len(SLOTS)
    return [i + count if i >= first else i for i in ids]


def _inner(ids: Iterable[int]) -> list[int]:
    end, count = SLOTS.stop, len(SLOTS)
    return [i - count if i >= end else i for i in ids]
