"""What all architectures share, which is all that the trainer and the search rely on."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, TypeVar

from scratchnmt.backend import Array
from scratchnmt.errors import UserError
from scratchnmt.layers import Layer
from scratchnmt.layers.attention import AttentionCache
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.embeddings import Output, OutputCache, Words, WordsCache
from scratchnmt.options import Option
from scratchnmt.text.batches import Batch

T = TypeVar("T")


class Context(NamedTuple):
    """All that a decoder knows. It may have K rows for each of the B sentences: R = B K."""

    memory: Any  # of the source: a `Memory`, or None for a model without attention
    state: Any  # an array (P, R, h), unless the model overrides `reorder`


class ModelCache(NamedTuple):
    source_words: WordsCache
    encoder: Any  # these two are the architecture's own
    target_words: WordsCache
    decoder: Any
    output: OutputCache


def records(cache: Any, kind: type[T]) -> Iterator[T]:
    """Every record of one kind in a cache, however deeply it is nested."""
    if isinstance(cache, kind):
        yield cache
    elif isinstance(cache, tuple | list | dict):
        for part in cache.values() if isinstance(cache, dict) else cache:
            yield from records(part, kind)


class EncoderDecoder(Layer):
    """Embed, encode, decode, project. An architecture supplies the two in the middle."""

    OPTIONS: ClassVar[dict[str, Option]] = {
        "share_embeddings": Option(
            False, "One embedding table for both sides; needs --joint-vocab."
        )
    }
    """Its own flags. Their values are in `self.options`."""
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}
    """What it changes in each preset."""
    CHECKS: ClassVar[list[dict[str, Any]]] = [{}]
    """The forms in which its gradients are checked, as changes to a tiny configuration."""
    EXPLAIN: ClassVar[dict[str, str]] = {
        "encoder": "source",
        "decoder": "target bridge 19.4 12 13",
        "backward": "7.5 2.2",
    }
    """The entries that `scratchnmt explain` shows, in order. Most are numbers of equations."""

    def __init__(self, config: ModelConfig, output_size: int) -> None:
        self.config = config
        self.options = {name: option.default for name, option in self.OPTIONS.items()}
        self.options |= config.own
        self.source_words = Words(config.source_vocab, config)
        self.target_words = Words(config.target_vocab, config)
        if self.options.get("share_embeddings"):
            self.source_words.embedding.weight = self.target_words.embedding.weight  # (2.3)
        self.output = Output(output_size, config, self.target_words.embedding)

    @classmethod
    def check(cls, config: ModelConfig) -> None:
        """Refuse a configuration that this architecture cannot have."""
        if config.decoder_input != "both":
            raise UserError("--decoder-input belongs to --arch plain.")

    @abstractmethod
    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, Any]:
        """Read the source embeddings x (S, B, e). Returns the context and a cache."""

    @abstractmethod
    def decode(self, y: Array, context: Context, key: Array | None) -> tuple[Array, Any, Any]:
        """Target embeddings y (T, R, e) -> outputs (T, R, size), the last state and a cache."""

    @abstractmethod
    def decode_backward(self, doutputs: Array, cache: Any) -> tuple[Array, Any]:
        """The gradient of y, and that of the context in the form that `encode_backward` takes."""

    @abstractmethod
    def encode_backward(self, dcontext: Any, cache: Any) -> Array:
        """The gradient of x."""

    def forward(self, batch: Batch, key: Array | None) -> tuple[Array, ModelCache]:
        """The logits (T, B, V) of each target piece, given the true pieces before it."""
        x, source_cache = self.source_words.forward(batch.source, key)
        context, encoder_cache = self.encode(x, batch.source_lengths, key)
        y, target_cache = self.target_words.forward(batch.target[:-1], key)
        outputs, _, decoder_cache = self.decode(y, context, key)
        logits, output_cache = self.output.forward(outputs)  # (12) all steps in one product
        cache = ModelCache(source_cache, encoder_cache, target_cache, decoder_cache, output_cache)
        return logits, cache

    def backward(self, dlogits: Array, cache: ModelCache, *dextra: Array) -> None:
        doutputs = self.output.backward(dlogits, cache.output)  # (8.1)
        dy, dcontext = self.decode_backward(doutputs, cache.decoder, *dextra)
        self.target_words.backward(dy, cache.target_words)
        dx = self.encode_backward(dcontext, cache.encoder)
        self.source_words.backward(dx, cache.source_words)

    def attention_weights(self, cache: Any) -> Array | None:
        """The weights (T, R, S) in a cache of `decode`, or None for a model without attention."""
        return next((found.alpha for found in records(cache, AttentionCache)), None)

    def extra_loss(self, cache: Any) -> Array | None:
        """A further loss (T, B) for training, from a cache of `decode`. Ours have none.

        If there is one, `decode_backward` gets its gradient as a third argument.
        """
        return None

    # The search calls the rest.

    def start(self, source: Array, lengths: Array) -> Context:
        """Read source ids (S, B), ready for a search."""
        return self.encode(self.source_words.forward(source, None)[0], lengths, None)[0]

    def advance(self, previous: Array, context: Context) -> tuple[Array, Any]:
        """One step of a search: the last ids (R,) -> outputs (R, size) and the next state."""
        y, _ = self.target_words.forward(previous[None], None)
        outputs, state, _ = self.decode(y, context, None)
        return outputs[0], state

    def reorder(self, state: Any, rows: Array) -> Any:
        """The state in which row r goes on from the old row rows[r]. Rows may repeat, or go."""
        return state.take(rows, axis=1)

    def make_room(self, state: Any, steps: int) -> Any:
        """A state that can hold `steps` steps in all, which is the same one while it can.

        A traced step cannot change any array's shape, so a state that grows does so here.
        """
        return state
