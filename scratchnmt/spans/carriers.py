"""The ways in which a sentence's kept spans are carried through a model, or round it.

`decoding.processor` chooses one for a model. Nothing else knows how spans travel.
"""

from __future__ import annotations

from collections.abc import Sequence

import regex

from scratchnmt.spans import markup
from scratchnmt.spans.finding import Parts, Span
from scratchnmt.spans.masking import Masked, has_letters, mask, written
from scratchnmt.text.conventions import CASED_WORD, Conventions
from scratchnmt.text.ids import UNK
from scratchnmt.text.slots import SlotTokenizer
from scratchnmt.text.tokenizer_base import Tokenizer

_LEADING = regex.compile(r"[\s\p{Po}\p{Pe}\p{Pf}]*")
_STOP = regex.compile(r"\p{Sentence_Terminal}+\s*$", regex.REVERSE)


class Carrier:
    """For a model that gets its text as it is. Only a document's markup goes round it.

    A subclass overrides `through` and `spelt`, and says which markup it can carry.
    """

    carries: frozenset[markup.Role] = frozenset()

    def __init__(self, source: Tokenizer, target: Tokenizer, conventions: Conventions) -> None:
        self.source, self.target, self.conventions = source, target, conventions

    def through(self, parts: Parts) -> list[Masked]:
        """What the model is to read for parts that hold only such spans as it can carry."""
        text = written(parts)
        return [Masked((self.source.encode(text) or [UNK]) if text.strip() else [])]

    def spelt(self, masked: Masked, ids: Sequence[int]) -> str:
        """The text of the model's answer, with the spans in their places."""
        return self.target.decode(ids)

    def read(self, parts: Parts, apart: bool = False) -> list[Masked]:
        """With `apart`, all markup whose place matters goes round the model."""
        carried = self.carries & {markup.Role.NAME, markup.Role.NUMBER} if apart else self.carries
        cuts = [
            n
            for n, part in enumerate(parts)
            if isinstance(part, Span) and part.role is not None and part.role not in carried
        ]
        return self.round(parts, cuts) if cuts else self.through(parts)

    def round(self, parts: Parts, cuts: list[int]) -> list[Masked]:
        """The text between the cuts is translated piece by piece, so that nothing can move."""
        found, opening, begun = [Masked()], "", False
        for start, end in zip([-1, *cuts], [*cuts, len(parts)]):
            piece = parts[start + 1 : end]
            if piece and isinstance(first := piece[0], str) and start >= 0 and not opening:
                size = len(_LEADING.match(first)[0])
                found[-1].tail += written([first[:size]], self.conventions).rstrip()
                piece = [*[first[size:]] * (size < len(first)), *piece[1:]]
            if written(piece).strip():
                new = (
                    self.through(piece)
                    if has_letters(piece)
                    else [Masked(head=written(piece, self.conventions).strip())]
                )
                new[0].head, new[0].continues = opening + new[0].head, begun
                new[-1].unfinished |= end < len(parts) and not _STOP.search(written(piece))
                found, opening, begun = found + new, "", True
            for span in parts[end : end + 1]:
                assert isinstance(span, Span)
                if span.role is markup.Role.OPEN or (opening and span.role < markup.Role.NAME):  # type: ignore[operator]
                    opening += span.target
                elif span.role in (markup.Role.CLOSE, markup.Role.MARK):
                    found[-1].tail += span.target
                else:
                    found, opening = [*found, Masked(head=opening + span.target)], ""
        found[-1].tail += opening
        if len(found) > 1 and not found[0].ids:
            before = found.pop(0)
            found[0].head = before.tail + found[0].head
        return found

    def write(self, masked: Masked, ids: Sequence[int]) -> str:
        """A model makes a sentence of whatever it is given, which a piece of one is not."""
        text = self.spelt(masked, ids)
        if masked.unfinished:
            text = _STOP.sub("", text) or text
        if masked.continues and (word := CASED_WORD.match(text)) and word[0] != "I":
            lower, usual = (len(self.target.encode(w)) for w in (word[0].lower(), word[0]))
            if lower <= usual and word[0].istitle() and not masked.begins_with_a_span(ids):
                text = text[0].lower() + text[1:]
        return masked.head + text + masked.tail


class Slots(Carrier):
    """For a model that was taught reserved pieces. Derivation: derivations/23-kept-spans.md."""

    carries = frozenset(markup.Role)
    source: SlotTokenizer

    def through(self, parts: Parts) -> list[Masked]:
        return mask(parts, self.source)

    def spelt(self, masked: Masked, ids: Sequence[int]) -> str:
        return masked.restore(ids, self.target, self.conventions.target_spaced)
