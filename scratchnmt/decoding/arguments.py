"""The arguments of a translation, checked."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from inspect import Parameter
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np

from scratchnmt.errors import UserError
from scratchnmt.options import check_values, suggestion
from scratchnmt.spans.glossary import Glossary, read_glossary
from scratchnmt.storage.folder import SearchDefaults

Terms: TypeAlias = Mapping[str, str] | str | os.PathLike[str] | Glossary
P = ParamSpec("P")
R = TypeVar("R")


class WrongTypeError(UserError, TypeError):
    """A mistake in a call from Python, which can be caught as either."""


@dataclass(frozen=True)
class Search:
    """How to translate. The fields are the flags of `translate`, and its keywords in Python."""

    beam_size: int
    length_penalty: float
    max_length: int
    no_repeat_ngram: int = 0
    batch_size: int = 256
    n_best: int = 1
    sample: bool = False
    temperature: float = 1.0
    top_p: float = 1.0
    seed: int = 1
    raw: bool = False
    glossary: Glossary | None = None


KEYWORDS = [field.name for field in fields(Search)]
BEAM_KEYWORDS = KEYWORDS[: KEYWORDS.index("batch_size")]
BEST_KEYWORDS = [*BEAM_KEYWORDS, "batch_size", "glossary", "raw"]
"""Those that go with searching for the best translation, and not with sampling or a list."""


def checked_search(defaults: SearchDefaults, flags: Mapping[str, Any]) -> Search:
    """A model's defaults under the flags that are not None."""
    flags = {n: v.item() if isinstance(v, np.generic) else v for n, v in flags.items()}
    flags = {name: value for name, value in flags.items() if value is not None}
    refuse_unknown(flags, KEYWORDS)
    try:
        check_values({n: v for n, v in flags.items() if n not in ("sample", "raw", "glossary")})
    except ValueError as error:
        raise UserError(str(error)) from None
    if "glossary" in flags:
        flags["glossary"] = as_glossary(flags["glossary"])
    beam_size = max(defaults.beam_size, flags.get("n_best", 1))
    own = Search(beam_size, defaults.length_penalty, defaults.max_length, defaults.no_repeat_ngram)
    search = replace(own, **flags)
    if search.sample and search.n_best > 1:
        raise UserError("--sample draws one translation, so it does not go with --n-best.")
    if not search.sample and flags.keys() & {"temperature", "top_p"}:
        raise UserError("--temperature and --top-p need --sample.")
    if search.n_best > search.beam_size:
        raise UserError(f"--n-best {search.n_best} needs a --beam-size of at least that.")
    if search.raw and search.glossary:
        raise UserError("--raw keeps no spans, so it does not go with --glossary.")
    return search


def refuse_unknown(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise WrongTypeError(f"There is no option {name}.{suggestion(name, known)}")


def with_keywords(names: Iterable[str]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Let a function's `**flags` take these fields of `Search`, and list them in its signature.

    Any other keyword is answered with the nearest that the function does take.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        more = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names]

        @functools.wraps(function)
        def call(*args: P.args, **keywords: P.kwargs) -> R:
            refuse_unknown(keywords, [parameter.name for parameter in own + more])
            return function(*args, **keywords)

        vars(call)["__signature__"] = signature.replace(parameters=own + more)
        return call

    return decorate


def as_glossary(terms: Terms) -> Glossary:
    if isinstance(terms, str | os.PathLike):
        return read_glossary(terms)
    if not isinstance(terms, Mapping | Glossary):
        raise WrongTypeError(f"A glossary is a dict or a file's path, not {type(terms).__name__}.")
    return terms if isinstance(terms, Glossary) else Glossary(terms)


def as_list(lines: Iterable[str], name: str = "lines") -> list[str]:
    """The strings of a list, a generator or a column of a table."""
    if isinstance(lines, str):
        raise WrongTypeError(f"Expected a list of lines, not one string. Pass [text] as {name}.")
    if not isinstance(lines, Iterable) or getattr(lines, "ndim", 1) != 1:
        raise WrongTypeError(f"Expected a list of lines as {name}, not {type(lines).__name__}.")
    found = list(lines)
    for index, line in enumerate(found):
        if not isinstance(line, str):
            raise WrongTypeError(
                f"{name}[{index}] is {line!r:.40}, not a string. "
                'Convert it, or fill a table\'s empty cells with "".'
            )
    return found
