"""Editing a SentencePiece model, which is a protocol buffer (sentencepiece_model.proto).

Such a message is a row of fields, each a key and then a value whose form the key gives.
"""

import io
import struct
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

ORIGIN = {2: {1: None, 2: None, 54: None}, 3: {6: None}, 4: None, 5: {6: None}}
"""The trainer's input, model_prefix and seed file, the self-test's sentences, and the rule file of
the normalizer and of the denormalizer."""
PIECE = 1  # the field of each piece in a model, and that of its text in a piece
SCORE = 2  # in a piece


class Field(NamedTuple):
    number: int
    key: bytes
    value: bytes  # empty for an integer
    whole: bytes


def without_origin(message: bytes, private: Mapping[int, Any] = ORIGIN) -> bytes:
    """A model without the paths and sample sentences that its trainer recorded."""
    kept = bytearray()
    for field in fields(message):
        if field.number not in private:
            kept += field.whole
        elif private[field.number]:
            value = without_origin(field.value, private[field.number])
            kept += field.key + varint(len(value)) + value
    return bytes(kept)


def without_pieces(model: bytes, pieces: Container[str]) -> bytes:
    """The later pieces move up to take the ids of these."""

    def text(piece: Field) -> str:
        return next(part.value for part in fields(piece.value) if part.number == PIECE).decode()

    return b"".join(f.whole for f in fields(model) if f.number != PIECE or text(f) not in pieces)


def with_pieces(model: bytes, pieces: Iterable[str]) -> bytes:
    """These take the next ids. Their score is so low that no other text is cut differently."""

    def field(value: bytes) -> bytes:
        return varint(8 * PIECE + 2) + varint(len(value)) + value

    score = varint(8 * SCORE + 5) + struct.pack("<f", -100)
    return model + b"".join(field(field(piece.encode()) + score) for piece in pieces)


def fields(message: bytes) -> Iterator[Field]:
    stream = io.BytesIO(message)
    while (start := stream.tell()) < len(message):
        number, form = divmod(read_varint(stream), 8)
        key = message[start : stream.tell()]
        size = read_varint(stream) if form in (0, 2) else {1: 8, 5: 4}[form]
        value = stream.read(size if form else 0)
        yield Field(number, key, value, message[start : stream.tell()])


def read_varint(stream: io.BytesIO) -> int:
    (byte,) = stream.read(1)
    return byte if byte < 128 else byte - 128 + 128 * read_varint(stream)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([128 + number % 128]) + varint(number // 128)
