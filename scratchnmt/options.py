"""Every training option, once: its type, default, range and meaning.

The command line, config files and `scratchnmt.train` all take their options from here. The defaults
are the course's recipe, and each preset lists what it changes.
"""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

MAX_BEAM = 256
MAX_PIECES = 1024
"""The longest source that is translated whole. An output may be four times as long."""


class Option(NamedTuple):
    """A choice that training or an architecture offers. `scratchnmt train` makes a flag of it."""

    default: Any  # whose type is the option's
    help: str
    allowed: tuple[Any, ...] = ()  # the choices for a string; the lowest and highest for a number
    free: bool = False  # whether it may change when a run is resumed


def option(default: Any, help: str, *allowed: Any, free: bool = False) -> Any:
    return field(default=default, metadata={"option": Option(default, help, allowed, free)})


@dataclass(frozen=True)
class Options:
    # The model
    arch: str = option("luong", "Ours, or your own as FILE.py:Class. Default: by the corpus.")
    embed_size: int = option(1024, "Size of an embedding, e.", 1, 8192)
    hidden_size: int = option(768, "Size of a recurrent state, h.", 2, 8192)
    decoder_input: str = option("both", "What plain's decoder is fed.", "both", "context")
    encoder_layers: int = option(1, "Depth of an attention model's encoder.", 1, 32)
    layer_norm: bool = option(False, "Normalise before the logits and after the convolution.")
    tie_embeddings: bool = option(False, "Use the target embeddings as the output projection.")
    scale_embeddings: bool = option(False, "Multiply embeddings by the square root of e.")
    init_range: float = option(0.1, "Start weights within +-X; 0 scales each by its size.", 0, 10)
    # Regularisation
    dropout: float = option(0.3, "Dropout on the decoder's output, or on each sublayer's.", 0, 0.95)
    embedding_dropout: float = option(0.0, "Dropout on embeddings.", 0, 0.95)
    encoder_dropout: float = option(0.0, "Dropout on the encoder's states.", 0, 0.95)
    word_dropout: float = option(0.0, "Dropout of whole words.", 0, 0.95)
    subword_sampling: float = option(0.0, "Chance that a piece is split, each epoch anew.", 0, 1)
    join_pairs: float = option(
        0.0, "Chance that a short pair is joined to another, each epoch anew.", 0, 0.95
    )
    copy_words: float = option(
        0.0, "Chance that a pair gains a made-up word to copy; needs --joint-vocab.", 0, 0.95
    )
    label_smoothing: float = option(0.0, "Share of the target spread over all pieces.", 0, 0.95)
    consistency: float = option(0.0, "Weight of R-Drop's loss; doubles a step's work.", 0, 100)
    weight_decay: float = option(0.0, "Each step shrinks weights by this times the rate.", 0, 10)
    averaging: float = option(0.0, "Decay of the averaged weights; 0 keeps none.", 0, 0.99999)
    # Text
    tokenizer: str = option("unigram", "How text is cut up.", "unigram", "bpe", "char", "word")
    vocab_size: int = option(8000, "Most pieces in a vocabulary.", 5, 1_000_000)
    source_vocab_size: int = option(
        21000, "The same for the source; 0 is --vocab-size.", 0, 1_000_000
    )
    joint_vocab: bool = option(False, "One vocabulary for both sides.")
    raw: bool = option(False, "Train on the text as it is, with no kept spans or variation.")
    max_train_length: int = option(256, "Drop pairs with more pieces on a side.", 1, MAX_PIECES)
    # The update
    batch_size: int = option(32, "Sentences in a batch.", 0, 1_000_000)
    batch_tokens: int = option(0, "Target pieces in a batch, in place of --batch-size.", 0, 10**7)
    accumulate: int = option(1, "Compute a batch in N parts, to save memory.", 1, 4096, free=True)
    loss_per: str = option("sentence", "What the summed loss is divided by.", "sentence", "token")
    optimizer: str = option(
        "adam", "The update rule: adam, adadelta, muon, or your own as FILE.py:Class."
    )
    lora: int = option(0, "With --init-from, train adapters of this rank, such as 16.", 0, 1024)
    lr: float = option(
        5e-4, "The highest learning rate; Adadelta's default is 1.", 1e-12, 1000, free=True
    )
    clip_norm: float = option(5.0, "Longest gradient allowed; 0 is no limit.", 0, 1e9, free=True)
    schedule: str = option("plateau", "Halve when dev stalls, or fall to 0.", "plateau", "linear")
    warmup: float = option(0.0, "Share of the budget over which the rate rises.", 0, 0.9)
    seed: int = option(1, "Seed of everything random.", 0, 2**32 - 1)
    # The budget: the first limit that is reached ends the run
    max_steps: int = option(0, "Stop after N updates.", 0, 2**31, free=True)
    max_epochs: int = option(30, "Stop after N passes over the corpus.", 0, 10**6, free=True)
    max_minutes: float = option(0.0, "Stop after M minutes of training.", 0, 10**6, free=True)
    patience: int = option(
        0, "Stop when N validations in a row bring no gain; 0 never does.", 0, 1000, free=True
    )
    # Watching
    valid_every: int = option(
        200, "Steps between validations; 0 is ten in a run.", 0, 2**31, free=True
    )
    select_by: str = option(
        "perplexity",
        "What makes the best model on dev; auto is BLEU, or chrF while BLEU is near zero.",
        *("perplexity", "bleu", "chrf", "auto"),
    )
    log_every: int = option(50, "Steps between rows of metrics.jsonl.", 1, 2**31, free=True)
    save_every: float = option(60.0, "Seconds between saves for resuming.", 0, 10**6, free=True)
    # Stored with the model, as the defaults of `translate`
    beam_size: int = option(10, "The model's default beam.", 1, MAX_BEAM)
    length_penalty: float = option(0.0, "The model's default length penalty.", 0, 10)
    max_length: int = option(
        70, "Its default longest output; 0 follows the source.", 0, 4 * MAX_PIECES
    )
    no_repeat_ngram: int = option(0, "Never write the same N pieces twice; 0 allows it.", 0, 100)
    tune_search: bool = option(
        False, "At the end, choose the length penalty and --no-repeat-ngram on dev."
    )


OPTIONS: dict[str, Option] = {item.name: item.metadata["option"] for item in fields(Options)}

SEARCH_OPTIONS = {
    "n_best": Option(1, "", (1, MAX_BEAM)),
    "temperature": Option(1.0, "", (1e-3, 100)),
    "top_p": Option(1.0, "", (1e-6, 1)),
    "length_ratio": Option(1.0, "", (0, MAX_PIECES)),
}


def flag(name: str) -> str:
    return "--with" if name == "with_model" else "--" + name.replace("_", "-")


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's own. Anything else as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def suggestion(name: str, known: Any) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f" Did you mean {close[0]}?" if close else ""


def check_values(values: Mapping[str, Any], options: Mapping[str, Option] | None = None) -> None:
    """Raise a ValueError that names the first value of the wrong type or out of range."""
    options = OPTIONS | SEARCH_OPTIONS if options is None else options
    for name, value in values.items():
        kind, allowed, value = type(options[name].default), options[name].allowed, plain(value)
        if kind is str:
            if not allowed and not isinstance(value, str):
                raise ValueError(f"{flag(name)} takes text, not {value!r}.")
            if allowed and (not isinstance(value, str) or value not in allowed):
                hint = suggestion(str(value), allowed)
                raise ValueError(
                    f"{flag(name)} is one of {', '.join(allowed)}, not {value!r}.{hint}"
                )
        elif kind is bool:
            if not isinstance(value, bool):
                raise ValueError(f"{flag(name)} is true or false, not {value!r}.")
        else:
            number = isinstance(value, int | kind) and not isinstance(value, bool)
            low, high = allowed or (-math.inf, math.inf)
            if not (number and low <= value <= high):
                what = "a whole number" if kind is int else "a number"
                raise ValueError(f"{flag(name)} is {what} from {low:,} to {high:,}, not {value!r}.")
