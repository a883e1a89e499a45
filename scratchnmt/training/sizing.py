"""What the `small` preset changes for a corpus with little text. Evidence: docs/little-data.md."""

from collections.abc import Iterator, Mapping
from typing import Any

from scratchnmt.corpus.splits import Corpus
from scratchnmt.options import Options, flag

AMPLE_PAIRS = 20_000


def defaults_for(corpus: Corpus, given: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Options to lay over the preset. They do not depend on the seed, so ensembles still form."""
    text = corpus.vocabulary_text()
    if len(text) >= AMPLE_PAIRS:
        return {}
    return {"embed_size": 128, "hidden_size": 128, "vocab_size": 2000}


def describe(fitted: Mapping[str, Any], options: Options) -> Iterator[str]:
    """What was chosen and not overruled, as the flags that would choose it."""
    chosen = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in fitted.items()
        if getattr(options, name) == value and value
    ]
    if chosen:
        yield f"{'Chosen':<12}for a corpus of this size: {' '.join(chosen)}"
