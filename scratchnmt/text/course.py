"""Vocabularies made elsewhere: the three files of CS224N's assignment, or a SentencePiece model."""

import json
import logging
from pathlib import Path

import sentencepiece

from scratchnmt.errors import UserError
from scratchnmt.text.protobuf import without_origin
from scratchnmt.text.subwords import CourseTokenizer, SubwordTokenizer, load_processor
from scratchnmt.text.tokenizer_base import SPECIAL_PIECES

VOCAB = "vocab.json"
SIDES = {"src.model": "src_word2id", "tgt.model": "tgt_word2id"}
"""Each SentencePiece model, and the key of `VOCAB` whose table numbers its pieces."""

Subwords = CourseTokenizer | SubwordTokenizer

log = logging.getLogger("scratchnmt")


def read_vocabularies(folder: Path) -> list[CourseTokenizer]:
    """The source's tokenizer and the target's."""
    path = folder / VOCAB
    try:
        tables = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged or is not JSON ({error}). Copy it again.") from None
    tokenizers = []
    for name, key in SIDES.items():
        if not (isinstance(tables, dict) and isinstance(tables.get(key), dict)):
            raise UserError(f"{path} has no table {key}. Use the file that vocab.py wrote.")
        model = (folder / name).read_bytes()
        pieces = set(read_pieces(folder / name, model))
        try:
            tokenizers.append(CourseTokenizer(model, tables[key]))
        except ValueError as error:
            raise UserError(f"{path}, {key}: {error}. Use the file that vocab.py wrote.") from None
        compare_pieces(folder / name, pieces, set(tables[key]).difference(SPECIAL_PIECES))
    return tokenizers


def read_sentencepiece(path: Path) -> CourseTokenizer:
    """Whatever ids the model gives its special pieces, ours come first."""
    model = path.read_bytes()
    pieces = *SPECIAL_PIECES, *read_pieces(path, model)
    return CourseTokenizer(without_origin(model), {piece: i for i, piece in enumerate(pieces)})


def read_pieces(path: Path, model: bytes) -> list[str]:
    try:
        processor = load_processor(model)
        pieces = processor.id_to_piece(list(range(len(processor))))
        return [piece for piece in pieces if piece not in SPECIAL_PIECES]
    except (RuntimeError, OSError, ValueError, IndexError):
        raise UserError(
            f"{path} is damaged or is not a SentencePiece model. Copy it again."
        ) from None


def compare_pieces(path: Path, pieces: set[str], numbered: set[str]) -> None:
    """The course numbers exactly a model's pieces, so a difference means files of two origins."""
    shared = len(pieces & numbered)
    counts = (
        f"{path} has {len(pieces):,} pieces and {SIDES[path.name]} in {VOCAB} has "
        f"{len(numbered):,}, but they share only {shared:,}."
    )
    if 2 * shared < len(numbered):
        raise UserError(f"{counts} Use the files of one run of vocab.py, each under its own name.")
    if pieces != numbered:
        log.warning("%s A piece without an id is read as <unk>.", counts)


def vocabulary_files(source: Subwords, target: Subwords) -> dict[str, bytes]:
    """The contents of each file, by name."""
    tables = dict(zip(SIDES.values(), (source.table, target.table)))
    models = dict(zip(SIDES, map(exported_model, (source, target))))
    return {VOCAB: json.dumps(tables, indent=2).encode(), **models}


def exported_model(tokenizer: Subwords) -> bytes:
    """A SentencePiece model that ignores the line break which the course leaves on each line.

    Our lossless models have no rule for one, and would end every sentence with the piece <0x0A>.
    """
    if isinstance(tokenizer, CourseTokenizer) or "<0x0A>" not in tokenizer.table:
        return tokenizer.model
    normalizer = sentencepiece.SentencePieceNormalizer(
        norm_map=[("\n", " ")],
        add_dummy_prefix=True,
        escape_whitespaces=True,
        remove_extra_whitespaces=True,
    )
    # Two protocol buffers, one after the other, are read as their merger.
    return tokenizer.model + bytes(normalizer.serialized_model_proto())
