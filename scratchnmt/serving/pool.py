"""The models that are served: finding the one for a request, and queueing work for it."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from flask import request
from werkzeug.exceptions import BadRequest, NotFound, TooManyRequests

from scratchnmt.corpus.languages import find_language, language_code
from scratchnmt.decoding.translator import Translator
from scratchnmt.serving.fields import MOST_CHARS
from scratchnmt.serving.scheduler import Scheduler
from scratchnmt.text.ids import UNK
from scratchnmt.text.tokenizer_base import Tokenizer

MOST_WAITING = 64
"""Requests that wait for a model, with those that it is working on."""

ALIASES = {"zh": "zh-Hans", "zt": "zh-Hant", "pb": "pt-BR"}
"""What LibreTranslate means by the codes that it has from Argos Translate."""

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """Like `partial`, but equal to another with the same parts."""

    function: Callable[..., Any]
    translator: Translator
    arguments: tuple[Hashable, ...]

    def __call__(self, texts: list[str], /) -> Any:
        return self.function(self.translator, texts, *self.arguments)


class ServedModel(NamedTuple):
    name: str
    translator: Translator

    @property
    def codes(self) -> list[str]:
        return list(map(tag_of, self.translator.metadata.languages))


def tag_of(language: str) -> str:
    found = find_language(language)
    return found.to_tag() if found else language


def name_of(language: str) -> str:
    found = find_language(language)
    return found.display_name() if found else language


class ModelPool:
    def __init__(self, served: Sequence[ServedModel]) -> None:
        self.served, self.pairs = served, [model.codes for model in served]
        on_cpu = all(model.translator.device.name == "cpu" for model in served)
        self.scheduler, self.places = Scheduler(overlaps=on_cpu), threading.Semaphore(MOST_WAITING)

    def map(
        self,
        model: ServedModel,
        function: Callable[..., Sequence[T]],
        texts: Sequence[str],
        *arguments: Hashable,
    ) -> list[T]:
        """`function(translator, texts, *arguments)`, in this request's turns."""
        if not self.places.acquire(blocking=False):
            raise TooManyRequests(f"{MOST_WAITING} requests are waiting. Try again.", retry_after=1)
        try:
            sizes = [len(model.translator.source.encode(text)) + 1 for text in texts]
            has_left = request.environ.get("waitress.client_disconnected", lambda: False)
            call = Call(function, model.translator, arguments)
            return self.scheduler.map(call, texts, sizes, has_left)
        finally:
            self.places.release()

    def named(self, name: object) -> ServedModel:
        for model in self.served:
            if model.name == name:
                return model
        raise NotFound(f"The model {name!s:.200} is not served here. Choose another.")

    def languages(self) -> list[dict[str, object]]:
        return [
            {
                "code": code,
                "name": name_of(code),
                "targets": sorted({target for source, target in self.pairs if source == code}),
            }
            for code in dict.fromkeys(code for pair in self.pairs for code in pair)
        ]

    def tag(self, code: str) -> str:
        """A client's code as a standard tag, unless a model uses the code itself."""
        is_ours = any(code in pair for pair in self.pairs)
        return code if is_ours else ALIASES.get(code.lower(), code)

    def choose(self, source: str, target: str) -> ServedModel | None:
        """The first model for the pair. If there is none for zh-Hans, one for zh will do."""
        wanted = self.tag(source), self.tag(target)
        fitting = [
            (sum(ours.casefold() != theirs.casefold() for ours, theirs in zip(pair, wanted)), n)
            for n, pair in enumerate(self.pairs)
            if list(map(language_code, pair)) == list(map(language_code, wanted))
        ]
        return self.served[min(fitting)[1]] if fitting else None

    def find(self, source: str, target: str) -> ServedModel:
        if model := self.choose(source, target):
            return model
        known = ", ".join(dict.fromkeys(" to ".join(pair) for pair in self.pairs))
        raise BadRequest(
            f"No model here translates {source} to {target}, so it is not supported. "
            f"There is: {known}."
        )

    def detect_source(self, texts: Sequence[str], target: str) -> dict[str, Any]:
        """The likeliest of the languages that can be translated into the target."""
        ranked = self.detect(" ".join(texts)[:MOST_CHARS])
        return next((each for each in ranked if self.choose(each["language"], target)), ranked[0])

    def detect(self, text: str) -> list[dict[str, Any]]:
        """The models' languages, ranked by how few pieces their vocabularies need for the text."""
        fits: dict[str, float] = {}
        for (_, translator), pair in zip(self.served, self.pairs):
            for code, tokenizer in zip(pair, (translator.source, translator.target)):
                fits[code] = max(fits.get(code, 0), 1 / (1 + _cost(text, tokenizer)))
        return [
            {"language": code, "confidence": round(100 * fits[code] / sum(fits.values()), 1)}
            for code in sorted(fits, key=lambda code: -fits[code])
        ]


def _cost(text: str, tokenizer: Tokenizer) -> int:
    """An unknown character counts as its bytes would."""
    ids = tokenizer.encode(text)
    known = tokenizer.decode([i for i in ids if i != UNK])
    return len(ids) + max(0, len(text.encode(errors="replace")) - len(known.encode()))
