"""The object that `scratchnmt.load` returns. The manual: docs/translating.md."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from scratchnmt.backend import Array
from scratchnmt.decoding.arguments import Terms, WrongTypeError, as_list, naming_typos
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

    @naming_typos
    def n_best(
        self,
        lines: Iterable[str],
        n: int,
        *,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        max_length: int | None = None,
        no_repeat_ngram: int | None = None,
        batch_size: int | None = None,
        glossary: Terms | None = None,
        raw: bool = False,
    ) -> list[list[Candidate]]:
        """The `n` best translations of each line, best first. A blank or copied line has one."""
        search = self.settings(
            n_best=n,
            beam_size=beam_size,
            length_penalty=length_penalty,
            max_length=max_length,
            no_repeat_ngram=no_repeat_ngram,
            batch_size=batch_size,
            glossary=glossary,
            raw=raw,
        )
        lines = as_list(lines)
        found = self.whole_lines(lines, search, range(1, len(lines) + 1))
        weights = iter(self.attention([each for best in found for each in best]))
        return [
            [Candidate(*each[:3], each.source_pieces, each.pieces, next(weights)) for each in best]
            for best in found
        ]

    @naming_typos
    def evaluate(
        self,
        sources: Iterable[str],
        references: Iterable[str],
        *,
        lowercase: bool = False,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        max_length: int | None = None,
        no_repeat_ngram: int | None = None,
        batch_size: int | None = None,
        glossary: Terms | None = None,
        raw: bool = False,
    ) -> dict[str, Any]:
        """The scores that `scratchnmt evaluate --json` prints."""
        from scratchnmt.evaluation.report import evaluate
        from scratchnmt.text.pairs import Pairs

        pairs = Pairs(as_list(sources, "sources"), as_list(references, "references"))
        perplexity = self.perplexity(pairs.source, pairs.target)
        translations = self.translate(
            pairs.source,
            beam_size=beam_size,
            length_penalty=length_penalty,
            max_length=max_length,
            no_repeat_ngram=no_repeat_ngram,
            batch_size=batch_size,
            glossary=glossary,
            raw=raw,
            warn=False,
        )
        return evaluate(pairs, translations, perplexity, self.metadata.languages[1], lowercase)

    @naming_typos
    def explain(
        self,
        sentence: str,
        target: str | None = None,
        *,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        max_length: int | None = None,
        no_repeat_ngram: int | None = None,
    ) -> "Page":
        """The page of `scratchnmt explain`. A notebook shows it, and its `save(path)` writes it."""
        if not (isinstance(sentence, str) and isinstance(target, str | None)):
            raise WrongTypeError(
                "explain() takes one sentence as a string, and likewise its target."
            )
        if len(self.models) > 1:
            raise UserError("explain() follows one model, not an ensemble. Load one of them.")
        from scratchnmt.study.explain import Page, explain

        found = explain(
            self,
            sentence,
            target,
            beam_size=beam_size,
            length_penalty=length_penalty,
            max_length=max_length,
            no_repeat_ngram=no_repeat_ngram,
        )
        return Page(found)

    def __repr__(self) -> str:
        source, target = self.metadata.languages
        title = f"{source} to {target}, on {self.device.describe()}"
        return "\n".join([title, *map(repr, self.models)])


load = LoadedModel.load
