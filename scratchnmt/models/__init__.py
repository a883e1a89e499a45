"""The architectures, made from the layers."""

from collections.abc import Callable

from scratchnmt.errors import UserError
from scratchnmt.models.bahdanau import Bahdanau
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.encoder import Encoder
from scratchnmt.models.files import class_in_file, is_file_name
from scratchnmt.models.loss import Loss, RDropLoss
from scratchnmt.models.luong import Luong
from scratchnmt.models.marian import Marian
from scratchnmt.models.plain import Plain
from scratchnmt.models.t5 import T5
from scratchnmt.models.transformer import Transformer
from scratchnmt.options import Option

__all__ = [
    "ARCHITECTURES",
    "T5",
    "Bahdanau",
    "Context",
    "Encoder",
    "EncoderDecoder",
    "Loss",
    "Luong",
    "Marian",
    "ModelConfig",
    "Option",
    "Plain",
    "RDropLoss",
    "Transformer",
    "architecture",
    "build_model",
]

ARCHITECTURES: dict[str, type[EncoderDecoder]] = {
    "luong": Luong,
    "plain": Plain,
    "bahdanau": Bahdanau,
    "transformer": Transformer,
    "marian": Marian,
    "t5": T5,
}


def architecture(name: str) -> type[EncoderDecoder]:
    """The class of a built-in architecture or, by running that file, of FILE.py:Class."""
    if is_file_name(name):
        return class_in_file(name)
    if name not in ARCHITECTURES:
        raise UserError(
            f"--arch is one of {', '.join(ARCHITECTURES)}, or FILE.py:Class; not {name!r}."
        )
    return ARCHITECTURES[name]


def build_model(config: ModelConfig, kind: type[EncoderDecoder] | None = None) -> EncoderDecoder:
    """A model whose parameters are all zero, until `Weights` draws or loads them.

    No file is run here: the class of a user's own model is given as `kind`.
    """
    make: Callable[..., EncoderDecoder] = kind or ARCHITECTURES[config.arch]
    return make(config)
