"""The object that `scratchnmt.load` returns. The manual: docs/translating.md."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from scratchnmt.backend import Array
from scratchnmt.decoding.arguments import (
    BEAM_KEYWORDS,
    BEST_KEYWORDS,
    WrongTypeError,
    as_list,
    with_keywords,
)
from scratchnmt.decoding.translator import Translator
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.study.explain import Page


class Candidate(NamedTuple):
    """One entry of an n-best list."""

    text: str
    log_probability: float
    score: float  # the log-probability after the length penalty
    source_pieces: list[str]
    pieces: list[str]
    attention: Array | None  # (len(pieces), len(source_pieces)); None if the model has none


class LoadedModel(Translator):
    """A trained model, or an ensemble. Keywords are the commands' flags; None is the default."""

    @with_keywords(BEST_KEYWORDS)
    def n_best(
        self,
        lines: Iterable[str],
        n: int,
        **flags: Any,
    ) -> list[list[Candidate]]:
        """The `n` best translations of each line, best first. A blank or copied line has one."""
        search = self.settings(n_best=n, **flags)
        lines = as_list(lines)
        found = self.whole_lines(lines, search, range(1, len(lines) + 1))
        weights = iter(self.attention([each for best in found for each in best]))
        return [
            [Candidate(*each[:3], each.source_pieces, each.pieces, next(weights)) for each in best]
            for best in found
        ]

    @with_keywords(BEST_KEYWORDS)
    def evaluate(
        self,
        sources: Iterable[str],
        references: Iterable[str],
        *,
        lowercase: bool = False,
        **flags: Any,
    ) -> dict[str, Any]:
        """The scores that `scratchnmt evaluate --json` prints."""
        from scratchnmt.evaluation.report import evaluate
        from scratchnmt.text.pairs import Pairs

        pairs = Pairs(as_list(sources, "sources"), as_list(references, "references"))
        perplexity = self.perplexity(pairs.source, pairs.target)
        translations = self.translate(pairs.source, warn=False, **flags)
        return evaluate(pairs, translations, perplexity, self.metadata.languages[1], lowercase)

    @with_keywords(BEAM_KEYWORDS)
    def explain(
        self,
        sentence: str,
        target: str | None = None,
        **flags: Any,
    ) -> "Page":
        """The page of `scratchnmt explain`. A notebook shows it, and its `save(path)` writes it."""
        if not (isinstance(sentence, str) and isinstance(target, str | None)):
            raise WrongTypeError(
                "explain() takes one sentence as a string, and likewise its target."
            )
        if len(self.models) > 1:
            raise UserError("explain() follows one model, not an ensemble. Load one of them.")
        from scratchnmt.study.explain import Page, explain

        found = explain(self, sentence, target, **flags)
        return Page(found)

    def __repr__(self) -> str:
        source, target = self.metadata.languages
        title = f"{source} to {target}, on {self.device.describe()}"
        return "\n".join([title, *map(repr, self.models)])


load = LoadedModel.load
