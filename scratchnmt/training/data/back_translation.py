"""Synthetic pairs from text in the target language, whose sources a reverse model writes.

Each synthetic source begins with <s>, which no real source holds. With that tag the model can learn
the target language from these pairs without taking their sources for real text.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import current
from scratchnmt.corpus.files import single_file
from scratchnmt.corpus.languages import is_language, language_code
from scratchnmt.corpus.splits import Corpus
from scratchnmt.decoding.translator import Translator
from scratchnmt.errors import UserError
from scratchnmt.storage.folder import read_model
from scratchnmt.text.encoded import Sentences
from scratchnmt.text.ids import BOS
from scratchnmt.text.pairs import Pairs

log = logging.getLogger("scratchnmt")

LINES_AT_A_TIME = 5000


class BackTranslation(NamedTuple):
    """The values of --back-translate and --with, as absolute paths."""

    back_translate: str
    with_model: str

    @classmethod
    def named_in(cls, settings: Mapping[str, Any]) -> "BackTranslation | None":
        paths = [settings.get(name) for name in cls._fields]
        if not any(paths):
            return None
        if not all(paths):
            raise UserError(
                "--back-translate FILE and --with MODEL go together: the model translates the "
                "file's text from the target language into the source language."
            )
        return cls(*(str(Path(str(path)).expanduser().absolute()) for path in paths))

    def fingerprint(self) -> str:
        """Of the text alone, so that a run resumes from its cache without the reverse model."""
        return single_file(self.back_translate).raw_hash()[:32]

    def added_to(self, corpus: Corpus, settings: Mapping[str, Any]) -> Corpus:
        """The corpus with a synthetic pair for each new line of the text. Dev stays as it is."""
        metadata, model, _ = read_model(self.with_model, settings.get("trust_code", False))
        self.check_direction(metadata.languages, corpus.languages)
        known = {*corpus.train.target, ""}
        text = map(str.strip, single_file(self.back_translate).lines(settings.get("encoding")))
        lines = [
            line
            for line in dict.fromkeys(text)
            if line not in known and line not in corpus.reserved
        ]
        if not lines:
            raise UserError(
                f"{self.back_translate} has no line that the corpus lacks. Give more text in the "
                "target language, one sentence a line."
            )
        log.info(
            f"Back-translating {len(lines):,} new lines with {self.with_model}, "
            f"on {current().describe()}."
        )
        translator, sources = Translator([model], metadata), list[str]()
        for start in range(0, len(lines), LINES_AT_A_TIME):
            part = lines[start : start + LINES_AT_A_TIME]
            sources += translator.translate(part, first_line=start + 1, warn=False)
            log.info(f"    {len(sources):,} lines; {part[0]:.80} -> {sources[start]:.80}")
        return corpus.with_synthetic(Pairs(sources, lines))

    def check_direction(self, model: tuple[str, str], corpus: tuple[str, str]) -> None:
        named = all(map(is_language, (*model, *corpus)))
        if named and list(map(language_code, model)) != list(map(language_code, corpus[::-1])):
            raise UserError(
                f"--with needs a model from {corpus[1]} into {corpus[0]}, but {self.with_model} "
                f"translates {model[0]} into {model[1]}. Train one with --pair "
                f"{corpus[1]}-{corpus[0]}."
            )


def tagged(sources: Sentences, first: int) -> Sentences:
    """With the tag before sentence `first`, and before each later one."""
    ids = np.insert(sources.ids, sources.offsets[first:-1], BOS)
    added = np.maximum(np.arange(len(sources) + 1, dtype=sources.offsets.dtype) - first, 0)
    return Sentences(ids, sources.offsets + added)
