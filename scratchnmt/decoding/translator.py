"""From lines of text to lines of text."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from scratchnmt.backend import Array, get_device
from scratchnmt.decoding import scoring
from scratchnmt.decoding.arguments import (
    KEYWORDS,
    Search,
    WrongTypeError,
    as_list,
    checked_search,
    with_keywords,
)
from scratchnmt.decoding.beam import Hypothesis
from scratchnmt.decoding.doubts import Judge
from scratchnmt.decoding.processor import Attempt, Processor
from scratchnmt.decoding.retry import Retry
from scratchnmt.decoding.searcher import Searcher
from scratchnmt.decoding.translation import Translation, joined, text_of
from scratchnmt.errors import UserError
from scratchnmt.options import MAX_PIECES
from scratchnmt.spans.directives import in_order, with_positions, without_positions
from scratchnmt.spans.masking import Masked
from scratchnmt.storage import packed
from scratchnmt.storage.folder import read_to_translate
from scratchnmt.text.ids import UNK
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.review import Review

__all__ = ["Search", "Translation", "Translator", "load", "text_of"]

log = logging.getLogger("scratchnmt")

T = TypeVar("T", bound="Translator")


class Translator(Searcher):
    """A `Searcher` that reads and writes text."""

    @classmethod
    def load(
        cls: type[T],
        *folders: str | os.PathLike[str],
        device: str = "auto",
        precision: str | None = None,
        kernels: str = "auto",
        trust_code: bool = False,
    ) -> T:
        """Load a model, or several as an ensemble. The keywords are the flags of the commands."""
        if not folders or not all(isinstance(folder, str | os.PathLike) for folder in folders):
            raise WrongTypeError("load() takes the path of a model, or several as separate paths.")
        ready = get_device(device, precision, kernels=kernels, may_compile=False)
        if ready.name == "cpu" and precision is None and all(map(packed.is_int8, folders)):
            ready = get_device("cpu", precision := "int8", kernels=kernels, may_compile=False)
        with ready.active():
            saved = [read_to_translate(folder, trust_code) for folder in folders]
            members = saved if len(saved) > 1 else []
            vocabularies = [(d.source.to_bytes(), d.target.to_bytes()) for d, _ in members]
            for folder, vocabulary in zip(folders, vocabularies):
                if vocabulary != vocabularies[0]:
                    raise UserError(
                        f"{folders[0]} and {folder} have different vocabularies, so cannot form an "
                        "ensemble. Train them on the same data and with the same tokenizer "
                        "options, --raw among them."
                    )
            on_cpu = ready.name == "cpu"
            compiled = partial(get_device, "cpu", precision, kernels=kernels) if on_cpu else None
            return cls([model for _, model in saved], saved[0][0], compiled)

    @cached_property
    def processor(self) -> Processor:
        return Processor(self.metadata)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self, self.processor, self.metadata.calibration)

    @with_keywords(KEYWORDS)
    def translate(
        self,
        lines: Iterable[str],
        *,
        split_sentences: bool | None = None,
        warn: bool = True,
        first_line: int = 1,
        **flags: Any,
    ) -> list[str]:
        """One translation for each line. The keywords are the flags of `scratchnmt translate`.

        None is the model's own default. A glossary is a dict of terms, or the path of a file.
        A span that is lost gets a warning, unless `warn` is false; lines count from `first_line`.
        """
        search = self.settings(**flags)
        lines = as_list(lines)
        numbers = range(first_line, first_line + len(lines))
        found = self.by_sentence(lines, search, numbers, split_sentences, warn)
        return list(map(text_of, found))

    @with_keywords(KEYWORDS)
    def review(
        self, lines: Iterable[str], *, split_sentences: bool | None = None, **flags: Any
    ) -> list[Review]:
        """Each line's translation, with a confidence from 0 to 1 and any reasons to doubt it."""
        search, lines = self.settings(**flags), as_list(lines)
        return self.reviews(lines, search, range(1, len(lines) + 1), split_sentences, warn=False)

    def reviews(
        self,
        lines: Sequence[str],
        search: Search,
        numbers: Sequence[int],
        split: bool | None = None,
        warn: bool = True,
    ) -> list[Review]:
        found = self.by_sentence(lines, search, numbers, split, warn)
        return self.judge(lines, found, search, numbers)

    def judge(
        self,
        lines: Sequence[str],
        found: Sequence[Sequence[Translation]],
        search: Search,
        numbers: Sequence[int],
    ) -> list[Review]:
        """The reviews of what `by_sentence` found for the lines."""
        verdicts = self._judge.verdicts(lines, found, search)
        texts = map(text_of, found)
        return [
            Review(number, line, text, *verdict)
            for number, line, text, verdict in zip(numbers, lines, texts, verdicts)
        ]

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """The log-likelihood of each target, with its </s>, given its source as it is."""
        return self.likelihoods(sources, targets)[0].tolist()

    def perplexity(self, sources: Iterable[str], targets: Iterable[str]) -> float:
        """For each target piece, </s> included."""
        totals, pieces = self.likelihoods(sources, targets)
        if not pieces:
            raise UserError("There is nothing to score. Give at least one pair.")
        return math.exp(np.minimum(-totals.sum() / pieces, 700))

    def likelihoods(self, sources: Iterable[str], targets: Iterable[str]) -> tuple[Array, int]:
        sources, targets = as_list(sources, "sources"), as_list(targets, "targets")
        if len(sources) != len(targets):
            raise UserError(f"There are {len(sources)} sources but {len(targets)} targets.")
        source_ids = [
            clipped(self.source.encode(line[:MAX_LINE_CHARS]), MAX_PIECES, number) or [UNK]
            for number, line in enumerate(sources, 1)
        ]
        target_ids = [
            clipped(self.target.encode(line[:MAX_LINE_CHARS]), 4 * MAX_PIECES, number)
            for number, line in enumerate(targets, 1)
        ]
        with self.working():
            totals = scoring.log_likelihoods(self.models, source_ids, target_ids)
        return totals, sum(len(ids) + 1 for ids in target_ids)

    def attention(self, translations: Sequence[Translation]) -> Sequence[Array | None]:
        """For each translation, weights (its pieces, its source's), if the model has attention."""
        sources = [translation.source_ids or [UNK] for translation in translations]
        with self.working():
            found = scoring.attention(self.models, sources, [t.ids for t in translations])
        if found is None:
            return [None] * len(translations)
        return [alpha[:, : len(each.source_ids)] for alpha, each in zip(found, translations)]

    def align(self, translations: Sequence[Translation]) -> list[list[int]]:
        """For each piece of each translation, the source piece that it attended to most."""
        found = [alpha for alpha in self.attention(translations) if alpha is not None]
        if len(found) < len(translations):
            raise UserError("This model has no attention, and so no --alignments.")
        return [alpha.argmax(axis=1).tolist() if alpha.size else [] for alpha in found]

    def settings(self, **flags: Any) -> Search:
        """The model's defaults under the given flags, checked."""
        return checked_search(self.metadata.search, flags)

    def by_sentence(
        self,
        lines: Sequence[str],
        search: Search,
        numbers: Sequence[int],
        split: bool | None = None,
        warn: bool = True,
    ) -> list[list[Translation]]:
        """For each line, the best translation of each of its sentences."""
        given = [with_positions(line) for line in lines] if self.processor.keeps(search) else lines
        parts = [self.processor.sentences(line, search, split) for line in given]
        repeated = [number for number, found in zip(numbers, parts) for _ in found]
        results = iter(self.search([part for found in parts for part in found], search, repeated))
        best = [[next(results)[0] for _ in found] for found in parts]
        for sentences, found, number in zip(parts, best, numbers if warn else ()):
            self.processor.check(sentences, text_of(found), search, number)
        for line, numbered, found in zip(lines, given, best):
            if numbered != line and in_order(text_of(found)):
                found[:] = [each._replace(text=without_positions(each.text)) for each in found]
        return best

    def whole_lines(
        self, lines: Sequence[str], search: Search, numbers: Sequence[int]
    ) -> list[list[Translation]]:
        """`search`, with a warning for what the best translation of a line has lost."""
        found = self.search(lines, search, numbers)
        for line, best, number in zip(lines, found, numbers):
            self.processor.check([line], best[0].text, search, number)
        return found

    def search(
        self, lines: Sequence[str], search: Search, numbers: Sequence[int]
    ) -> list[list[Translation]]:
        """The best translations of each line. Its number names it in warnings and seeds samples."""
        found = self.attempt([self.processor.read(line, search) for line in lines], search, numbers)
        for attempt in Attempt.NUMBERS, Attempt.MARKUP:
            needs = self.processor.needs
            again = [n for n, s in enumerate(lines) if needs(attempt, s, found[n][0].text, search)]
            if again:
                read = [self.processor.read(lines[n], search, attempt) for n in again]
                for n, best in zip(again, self.attempt(read, search, [numbers[n] for n in again])):
                    found[n] = best
        return [[each._replace(source=line) for each in best] for line, best in zip(lines, found)]

    def attempt(
        self, read: Sequence[list[Masked]], search: Search, numbers: Sequence[int]
    ) -> list[list[Translation]]:
        todo = [(each, n) for parts, n in zip(read, numbers) for each in parts if each.ids]
        for masked, number in todo:
            masked.ids = clipped(masked.ids, MAX_PIECES, number)
        sources = [masked.ids for masked, _ in todo]
        hypotheses = self.hypotheses(sources, search, [n for _, n in todo]) if todo else []
        if self.processor.keeps(search):
            Retry(self, search).improve(sources, hypotheses)
        self.note_attention([masked for masked, _ in todo], hypotheses)
        found = iter(hypotheses)
        return [
            joined([self.write(each, next(found) if each.ids else [], search) for each in parts])
            for parts in read
        ]

    def note_attention(self, read: Sequence[Masked], found: Sequence[list[Hypothesis]]) -> None:
        """For the sentences whose tags are put back by it."""
        pairs = [(each, h.ids) for each, best in zip(read, found) if each.marks for h in best]
        if not pairs:
            return
        with self.working():
            sources, targets = [each.ids for each, _ in pairs], [ids for _, ids in pairs]
            weights = scoring.attention(self.models, sources, targets)
        for (each, ids), alpha in zip(pairs, weights or ()):
            each.attention[tuple(ids)] = alpha

    def write(self, masked: Masked, found: list[Hypothesis], search: Search) -> list[Translation]:
        """The hypotheses as text. With none, what is known without the model."""
        source = masked.pieces(masked.ids, self.source, of_source=True)
        translations = []
        for ids, total, score in found:
            text, pieces = (
                self.processor.write(masked, ids, search),
                masked.pieces(ids, self.target),
            )
            translations.append(Translation(text, total, score, masked.ids, ids, source, pieces))
        return translations or [Translation(masked.head + masked.tail, 0.0, 0.0, [], [], [], [])]


def clipped(ids: list[int], limit: int, number: int) -> list[int]:
    if len(ids) > limit:
        log.warning("Line %d is too long: only its first %d pieces are used.", number, limit)
    return ids[:limit]


load = Translator.load
