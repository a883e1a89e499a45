"""Extending a published model's vocabularies, and its tables, by what a new corpus needs."""

import logging
import unicodedata

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.ids import UNK
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.protobuf import with_pieces
from scratchnmt.text.published import PublishedTokenizer
from scratchnmt.text.tokenizer_base import SPECIAL_PIECES

log = logging.getLogger("scratchnmt")

MOST_SHOWN = 30
NOISE = 0.5
"""How far a new row starts from the row that it copies, in deviations of the table."""


def extended(
    source: PublishedTokenizer, target: PublishedTokenizer, text: Pairs
) -> tuple[PublishedTokenizer, PublishedTokenizer]:
    """Tokenizers that read all of the text without <unk>. Each old piece keeps its id."""
    new: set[str] = set()
    for tokenizer, lines in (source, text.source), (target, text.target):
        pieces = {piece for line in lines for piece in tokenizer.cut(line)}
        for piece in pieces - tokenizer.table.keys():
            new |= {piece} if knows(tokenizer, piece) else set(piece)  # an unknown run, by letters
    if not (added := sorted(new - set(SPECIAL_PIECES))):
        return source, target
    shown = " ".join(added[:MOST_SHOWN]) + " ..." * (len(added) > MOST_SHOWN)
    log.info(f"The vocabulary gains {len(added):,} pieces for this text: {shown}")

    def grow(old: PublishedTokenizer) -> PublishedTokenizer:
        """Both sides gain the same, since they may share a table."""
        model = with_pieces(old.model, [p for p in added if len(p) == 1 and not knows(old, p)])
        names = old.names + [piece for piece in added if piece not in old.table]
        return PublishedTokenizer(model, names, old.prefix)

    return grow(source), grow(target)


def knows(tokenizer: PublishedTokenizer, piece: str) -> bool:
    """Whether SentencePiece has the piece. A Marian model's vocabulary may still lack it."""
    return bool(tokenizer.processor.piece_to_id(piece) != tokenizer.processor.unk_id())


def with_new_rows(tensors: dict[str, Array], metadata: Metadata, seed: int) -> dict[str, Array]:
    """A parent's tensors, for the vocabularies of its child. ñ starts near n, and 猫 near <unk>."""
    rng, grown = np.random.default_rng(seed), dict(tensors)
    for name, tokenizer in {
        "source_words.embedding.weight": metadata.source,
        "target_words.embedding.weight": metadata.target,
        "output.projection.weight": metadata.target,
        "output.projection.bias": metadata.target,
    }.items():
        if not isinstance(tokenizer, PublishedTokenizer) or name not in tensors:
            continue
        old = tensors[name]
        if not (new := tokenizer.names[len(old) :]):
            continue
        if old.ndim == 1:
            rows = np.full(len(new), np.median(old))
        else:
            bases = (tokenizer.table.get(unicodedata.normalize("NFD", p)[0], UNK) for p in new)
            rows = old[[i if i < len(old) else UNK for i in bases]]
            rows = rows + NOISE * old.std(axis=0) * rng.standard_normal(rows.shape)
        grown[name] = np.concatenate([old, rows], dtype=old.dtype)
    return grown
