"""The models that are served, and the queue of requests for them."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from werkzeug.exceptions import BadRequest, TooManyRequests

from scratchnmt.corpus.languages import find_language, language_code
from scratchnmt.decoding.translator import Translator
from scratchnmt.text.ids import UNK
from scratchnmt.text.tokenizer_base import Tokenizer

MOST_WAITING = 64
"""Requests that wait for a model, with the one that it is working on."""

T = TypeVar("T")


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
    """One thread does all the models' work, so memory does not grow with the number of clients."""

    def __init__(self, served: Sequence[ServedModel]) -> None:
        self.served, self.pairs = served, [model.codes for model in served]
        self.worker, self.places = ThreadPoolExecutor(1), threading.Semaphore(MOST_WAITING)

    def in_turn(self, work: Callable[[], T]) -> T:
        if not self.places.acquire(blocking=False):
            raise TooManyRequests(f"{MOST_WAITING} requests are waiting. Try again.", retry_after=1)
        try:
            return self.worker.submit(work).result()
        finally:
            self.places.release()

    def languages(self) -> list[dict[str, object]]:
        return [
            {
                "code": code,
                "name": name_of(code),
                "targets": sorted({target for source, target in self.pairs if source == code}),
            }
            for code in dict.fromkeys(code for pair in self.pairs for code in pair)
        ]

    def choose(self, source: str, target: str) -> Translator | None:
        """The first model for the pair. If there is none for zh-Hans, one for zh will do."""
        for same in str.casefold, language_code:
            for model, pair in zip(self.served, self.pairs):
                if list(map(same, pair)) == [same(source), same(target)]:
                    return model.translator
        return None

    def find(self, source: str, target: str) -> Translator:
        if translator := self.choose(source, target):
            return translator
        known = ", ".join(dict.fromkeys(" to ".join(pair) for pair in self.pairs))
        raise BadRequest(f"No model here translates {source} to {target}. There is: {known}.")

    def detect(self, text: str) -> list[dict[str, str | float]]:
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
