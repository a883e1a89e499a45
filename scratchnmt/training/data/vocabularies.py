"""Where a run's two tokenizers come from: its corpus, the user's files, or a parent model."""

import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from scratchnmt.corpus.languages import warn_if_reversed
from scratchnmt.corpus.splits import Corpus
from scratchnmt.decoding.processor import is_for_real_text
from scratchnmt.options import Options
from scratchnmt.spans.augmentation import with_slots
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.course import read_sentencepiece
from scratchnmt.text.ids import UNK
from scratchnmt.text.tokenizer_base import BYTE_PIECES
from scratchnmt.text.tokenizers import PublishedTokenizer, Tokenizer, train_tokenizer
from scratchnmt.training.data.new_pieces import extended

log = logging.getLogger("scratchnmt")

VOCABULARY_OPTIONS = ["tokenizer", "vocab_size", "source_vocab_size", "joint_vocab"]
VOCABULARY_SEED = 0  # not the run's: models that differ only in their seed can form an ensemble
SAMPLE_LINES = 5000
MOST_UNKNOWN, MOST_BYTES = 0.05, 0.25  # shares of the pieces of a text that a vocabulary suits


def make_tokenizers(
    corpus: Corpus,
    options: Options,
    preset: str,
    parent: Metadata | None,
    files: Sequence[str | os.PathLike[str]] | None,
) -> tuple[Tokenizer, Tokenizer]:
    source: Tokenizer
    target: Tokenizer
    if parent:
        warn_if_reversed(parent.languages, corpus.languages)
        source, target = parent.source, parent.target
        if isinstance(source, PublishedTokenizer) and isinstance(target, PublishedTokenizer):
            if source.prefix and parent.languages != corpus.languages:
                log.info(f'Each source still begins with "{source.prefix}", which import chose.')
            return extended(source, target, corpus.vocabulary_text)
        warn_if_unreadable(corpus, parent.source, parent.target, "--init-from")
        return parent.source, parent.target
    if files:
        source, target = (read_sentencepiece(Path(file).expanduser()) for file in files)
        warn_if_unreadable(corpus, source, target, "--spm")
    else:
        source, target = learn_tokenizers(corpus, options)
    if is_for_real_text(preset, options.raw, corpus.languages):
        return with_slots(source, target, corpus.vocabulary_text)
    return source, target


def learn_tokenizers(corpus: Corpus, options: Options) -> tuple[Tokenizer, Tokenizer]:
    fit = partial(train_tokenizer, kind=options.tokenizer, seed=VOCABULARY_SEED)
    text = corpus.vocabulary_text
    source, target = text.source, text.target
    if options.joint_vocab:
        joint = fit(source, other_side=target, size=options.vocab_size, role="target")
        return joint, joint
    source_size = options.source_vocab_size or options.vocab_size
    return fit(source, size=source_size), fit(target, size=options.vocab_size, role="target")


def warn_if_unreadable(corpus: Corpus, source: Tokenizer, target: Tokenizer, owner: str) -> None:
    """For tokenizers that were learnt from other text, which may have had another alphabet."""
    sides = ("source", source, corpus.train.source), ("target", target, corpus.train.target)
    for side, tokenizer, lines in sides:
        sample = tokenizer.encode_all(lines[:: -(-len(lines) // SAMPLE_LINES)])
        ids = [piece for line in sample for piece in line]
        in_bytes = {tokenizer.table.get(piece) for piece in BYTE_PIECES}
        faults = [
            (ids.count(UNK), MOST_UNKNOWN, "unknown"),
            (sum(piece in in_bytes for piece in ids), MOST_BYTES, "spelt in bytes"),
        ]
        for count, limit, fate in faults:
            if count > limit * len(ids):
                log.warning(
                    f"The vocabulary of {owner} cannot read the {side} text: "
                    f"{count / len(ids):.0%} of its pieces are {fate}. Check the direction, or "
                    f"leave out {owner} so that vocabularies are learnt from this text."
                )
