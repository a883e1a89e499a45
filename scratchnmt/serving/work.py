"""What a request may ask of a model. Each takes many texts, of one client or of several."""

from typing import NamedTuple

from scratchnmt.backend import Array
from scratchnmt.decoding.translator import Translation, Translator
from scratchnmt.text.review import Review


def reviews(translator: Translator, lines: list[str]) -> list[Review]:
    return translator.review(lines)


def runners_up(translator: Translator, texts: list[str], count: int) -> list[list[str]]:
    """The best translation and `count` more, for each text that is a single sentence."""
    search = translator.settings(n_best=count + 1)
    single = [
        text
        for text in dict.fromkeys(texts)
        if "\n" not in text.strip() and len(translator.processor.sentences(text, search, True)) == 1
    ]
    found = dict(zip(single, translator.search(single, search, [1] * len(single))))
    return [list(dict.fromkeys(each.text for each in found.get(text, []))) for text in texts]


class Sentence(NamedTuple):
    translation: Translation
    attention: Array | None


class Looked(NamedTuple):
    review: Review
    sentences: list[Sentence]


def looks(translator: Translator, lines: list[str]) -> list[Looked]:
    """Each line's review, and where the model looked in each of its sentences."""
    search, numbers = translator.settings(), range(1, len(lines) + 1)
    found = translator.by_sentence(lines, search, numbers, warn=False)
    attention = iter(translator.attention([each for line in found for each in line]))
    return [
        Looked(review, [Sentence(each, next(attention)) for each in line])
        for line, review in zip(found, translator.judge(lines, found, search, numbers))
    ]
