"""Kept spans for a model that was trained elsewhere, and so has no reserved pieces.

A translator copies what looks like a code. So each span is replaced by one, such as X1, and is put
back where the translation has that code. Tags and emoji would upset the grammar, so they are left
out, and `projection` puts them back.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count, groupby, pairwise

import numpy as np
import regex

from scratchnmt.spans import patterns
from scratchnmt.spans.carriers import Carrier
from scratchnmt.spans.finding import Parts, Span
from scratchnmt.spans.glossary import Glossary
from scratchnmt.spans.markup import Role
from scratchnmt.spans.masking import Masked, has_letters, peel, written
from scratchnmt.spans.projection import Mark, with_marks, word_starts
from scratchnmt.text.published import PublishedTokenizer
from scratchnmt.text.slots import Kind
from scratchnmt.text.tokenizer_base import SPACE

FORMS = "X{}", "ZZ{}"
"""The codes, at the first try and at the second."""

_PLAIN_WORDS = regex.compile(r"[\p{L}\p{M}\p{N}\s'’.\-]+(?<!\p{L}\.\w+)|\W")
_NAME_OR_SIGN = regex.compile(r"((?<![\p{L}\p{M}])\p{Lu}[\p{L}\p{M}]*|[^\w\s.,]\p{M}*)")


class StandIns(Carrier):
    """Names, numbers and symbols stay in the text, unless the vocabulary cannot spell them."""

    carries = frozenset(Role)
    source: PublishedTokenizer
    second_try = False

    def needed(self, parts: Parts, glossary: Glossary | None) -> Parts:
        """The parts with only those spans that the model cannot be trusted with."""

        def goes_round(part: str | Span) -> bool:
            if isinstance(part, str) or part.quantity or patterns.ELLIPSIS.fullmatch(part.source):
                return False
            is_term = glossary and (part.source != part.target or glossary.translation(part.source))
            is_plain = part.kind is not Kind.MARK and _PLAIN_WORDS.fullmatch(part.source)
            return bool(is_term or not is_plain or self.lacks(part.source))

        found: Parts = []
        for kept, run in groupby(parts, goes_round):
            if kept:
                found += [with_role(part) for part in run if isinstance(part, Span)]
            else:
                found += self.unspelt("".join(getattr(part, "source", str(part)) for part in run))
        return found

    def lacks(self, text: str) -> bool:
        return not all(piece in self.source.table for piece in self.source.cut(text))

    def unspelt(self, text: str) -> Parts:
        """The text, with a span for each name or sign that the model cannot read, as in Dvořák."""
        if not self.lacks(text):
            return [text]
        found: Parts = [""]
        for n, piece in enumerate(_NAME_OR_SIGN.split(text)):
            if n % 2 and self.lacks(piece):
                found += [with_role(Span(piece, piece, Kind.NAME)), ""]
            else:
                found[-1] = f"{found[-1]}{piece}"
        return [part for part in found if part]

    def read(self, parts: Parts, apart: bool = False) -> list[Masked]:
        """With `apart`, every span goes round the model, so that none can be lost."""
        cuts = [n for n, part in enumerate(parts) if isinstance(part, Span)]
        return self.round(parts, cuts) if apart and cuts else self.through(parts)

    def through(self, parts: Parts) -> list[Masked]:
        if not has_letters(parts):
            return [Masked(head=written(parts).strip())]
        if all(isinstance(part, str) for part in parts):
            return super().through(parts)
        head, parts, tail = peel(parts, self.conventions)
        whole, form = written(parts), FORMS[self.second_try]
        codes = (code for n in count(1) if (code := form.format(n)) not in whole)
        masked, text = Masked(head=head, tail=tail), ""
        for part, following in zip(parts, [*parts[1:], ""]):
            rest = following if isinstance(following, str) else ""
            if isinstance(part, str):
                text += part
            elif part.kind is Kind.MARK:
                place, spaced = self.pieces_in(text), (text.endswith(" "), rest.startswith(" "))
                masked.marks.append(Mark(place, part.target, part.tag, spaced))
                text += " " * (not part.tag or part.tag.startswith("br"))
            else:
                masked.codes[code := next(codes)] = part
                text += " " * text[-1:].isalnum() + code + " " * rest[:1].isdigit()
        masked.ids = self.source.encode(text.strip())
        return [masked]

    def pieces_in(self, text: str) -> int:
        """With those of the prefix, and without </s>."""
        return len(self.source.encode(text.strip())) - 1

    def spelt(self, masked: Masked, ids: Sequence[int]) -> str:
        """A code that the model wrote twice counts once."""
        text = self.marked(masked, ids) if masked.marks and ids else self.target.decode(ids)
        if not (spans := {code: span.target for code, span in masked.codes.items()}):
            return text
        text = regex.sub(r"(?<=\L<codes>) (?=[.,](?: |$))", "", text, codes=[*spans])
        return str(
            regex.sub(r"\L<codes>(?!\d)", lambda c: spans.pop(c[0], ""), text, codes=[*spans])
        )

    def marked(self, masked: Masked, ids: Sequence[int]) -> str:
        pieces = self.target.pieces(ids)
        starts = word_starts(pieces)
        words = [
            " " * pieces[start].startswith(SPACE) + self.target.decode(ids[start:end])
            for start, end in pairwise([*starts, len(ids)])
        ]
        weights = np.add.reduceat(masked.attention[tuple(ids)], starts)
        weights[:, : self.pieces_in("")] = weights[:, -1] = 0  # idle heads rest on these
        return with_marks(
            words, weights / (weights.sum(axis=1, keepdims=True) + 1e-9), masked.marks
        )


def with_role(span: Span) -> Span:
    """The part that the span plays, as a document's markup has it."""
    if span.role is not None:
        return span
    if span.kind is not Kind.MARK:
        return span._replace(role=Role.NAME)
    paired = Role.CLOSE if span.tag.startswith("/") else Role.OPEN
    return span._replace(role=paired if span.tag else Role.MARK)
