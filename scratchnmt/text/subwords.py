"""Tokenizers backed by SentencePiece: our own unigram and BPE models, and the course's."""

from __future__ import annotations

import io
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import sentencepiece

from scratchnmt.errors import UserError
from scratchnmt.text.ids import BOS, EOS, PAD, UNK
from scratchnmt.text.privacy import private_pieces
from scratchnmt.text.protobuf import without_pieces
from scratchnmt.text.tokenizer_base import BYTE_PIECES, SPECIAL_PIECES, Tokenizer, one_line

_THREADS = 2  # fixed, because a unigram model depends on the number
_ONLY_FATAL = 3
_COMMON = 5  # occurrences


@lru_cache(maxsize=1)  # both sides often have the same model
def load_processor(model: bytes) -> sentencepiece.SentencePieceProcessor:
    sentencepiece.set_min_log_level(_ONLY_FATAL)
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.LoadFromSerializedProto(model)
    except (RuntimeError, OSError, ValueError, IndexError):
        raise ValueError("not a SentencePiece model") from None
    return processor


class SubwordTokenizer(Tokenizer):
    """A SentencePiece model whose ids are ours. `model` holds the bytes of its `.model` file."""

    tag = "sentencepiece"

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = p = load_processor(model)
        if (p.pad_id(), p.bos_id(), p.eos_id(), p.unk_id()) != (PAD, BOS, EOS, UNK):
            raise ValueError(f"the model's first pieces are not {' '.join(SPECIAL_PIECES)}")
        self._pieces: list[str] = p.id_to_piece(list(range(len(self))))

    def encode(self, text: str) -> list[int]:
        return self._processor.encode(one_line(text))

    def encode_all(self, lines: Sequence[str]) -> list[list[int]]:
        return self._processor.encode([one_line(line) for line in lines], num_threads=_THREADS)

    def decode(self, ids: Iterable[int]) -> str:
        return one_line(self._processor.decode([int(i) for i in ids])).strip(" ")

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._pieces[i] for i in ids]

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def without_private_pieces(self, sides: Iterable[Sequence[str]]) -> SubwordTokenizer:
        """Without the pieces that would give away a part of this text."""
        learnt = self.table.keys() - {*SPECIAL_PIECES, *BYTE_PIECES}
        private = private_pieces(learnt, (map(self._processor.normalize, side) for side in sides))
        return SubwordTokenizer(without_pieces(self.model, private))

    def dump(self) -> bytes:
        return self.model

    @classmethod
    def restore(cls, payload: bytes) -> SubwordTokenizer:
        return cls(payload)


class CourseTokenizer(Tokenizer):
    """CS224N's arrangement: SentencePiece cuts the text, and a separate table numbers the pieces.

    `model` and `table` are kept as they were given. Raises ValueError if either is unusable.
    """

    tag = "course"

    def __init__(self, model: bytes, table: Mapping[str, int]) -> None:
        ids = list(table.values())
        if any(type(i) is not int for i in ids) or sorted(ids) != list(range(len(ids))):
            raise ValueError("the vocabulary's ids are not 0, 1, 2, ... with each used once")
        self._pieces = sorted(table, key=table.__getitem__)
        if tuple(self._pieces[: len(SPECIAL_PIECES)]) != SPECIAL_PIECES:
            raise ValueError(f"the vocabulary does not begin with {' '.join(SPECIAL_PIECES)}")
        self.model = model
        self.table = dict(table)
        self._processor = load_processor(model)

    def encode(self, text: str) -> list[int]:
        pieces = self._processor.encode(one_line(text), out_type=str)
        return [max(self.table.get(piece, UNK), UNK) for piece in pieces]  # "<s>" is not BOS

    def decode(self, ids: Iterable[int]) -> str:
        pieces = self.pieces(i for i in ids if i >= UNK)
        return one_line(self._processor.decode_pieces(pieces)).strip(" ") if pieces else ""

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._pieces[i] for i in ids]

    def __len__(self) -> int:
        return len(self._pieces)

    def dump(self) -> bytes:
        return json.dumps(self.table).encode() + b"\n" + self.model

    @classmethod
    def restore(cls, payload: bytes) -> CourseTokenizer:
        table, _, model = payload.partition(b"\n")
        return cls(model, json.loads(table))


def train_subwords(lines: list[str], kind: str, size: int, lossless: bool) -> SubwordTokenizer:
    """Learn at most `size` pieces, which must leave room for every character of `lines`."""
    words = Counter(word for line in lines for word in line.split(" ") if word)
    if kind == "unigram":
        # SentencePiece considers a string only if it is seen to go on in two different ways, so a
        # word that is always followed by a space would be spelt out. Show it one other ending.
        words.update([word + word[0] for word, count in words.items() if count >= _COMMON])
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in words.items()),
            input_format="tsv",
            model_writer=model,
            model_type=kind,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=lossless,
            # NFKC would turn ，！？ into ASCII, so Chinese output could never match a reference.
            normalization_rule_name="identity" if lossless else "nmt_nfkc",
            pad_id=PAD,
            bos_id=BOS,
            eos_id=EOS,
            unk_id=UNK,
            num_threads=_THREADS,
            minloglevel=_ONLY_FATAL,
        )
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"SentencePiece could not learn a {kind} vocabulary from this text ({error}).\n"
            "Try --tokenizer char."
        ) from None
    return SubwordTokenizer(model.getvalue())
