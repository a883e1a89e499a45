"""From a line to the ids that a model reads, and from the ids that it writes to text."""

import logging
from enum import IntEnum
from functools import cached_property, lru_cache

import regex

from scratchnmt.decoding.arguments import Search
from scratchnmt.spans.carriers import Carrier, Slots
from scratchnmt.spans.finding import Parts, Span, carried, find_spans, lost, tidy, with_markup
from scratchnmt.spans.glossary import Glossary
from scratchnmt.spans.markup import fits
from scratchnmt.spans.masking import Masked
from scratchnmt.spans.numbers import Need, Numbers
from scratchnmt.spans.sentences import split_sentences
from scratchnmt.spans.stand_ins import StandIns
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.characters import INNER_STOP
from scratchnmt.text.conventions import Conventions, guess_conventions
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.published import PublishedTokenizer
from scratchnmt.text.slots import SlotTokenizer

log = logging.getLogger("scratchnmt")

MOST_NAMED = 5  # lost spans in one warning
REMEMBERED = 4096  # sentences

_WORDS = regex.compile(r"[\p{L}\p{M}\s'’.\-]+(?<!\.\w+)")


def is_for_real_text(preset: str | None, raw: bool, languages: tuple[str, str]) -> bool:
    """Whether a run is meant to translate what people write, and so should keep spans."""
    return not raw and preset in ("small", "best") and are_two_languages(languages)


def are_two_languages(languages: tuple[str, str]) -> bool:
    from scratchnmt.corpus.languages import is_language, language_code

    return all(map(is_language, languages)) and len(set(map(language_code, languages))) == 2


def keeps_spans(metadata: Metadata) -> bool:
    return isinstance(metadata.source, SlotTokenizer) and not _is_raw(metadata)


def _is_raw(metadata: Metadata) -> bool:
    return bool(metadata.training.get("options", {}).get("raw"))


class Attempt(IntEnum):
    """How a sentence is read. Each level is for what went wrong at the one before."""

    USUAL = 0
    NUMBERS = 1  # those in words, and months, go round the model too; or other codes stand in
    MARKUP = 2  # and the text between a document's tags is translated piece by piece


class Processor:
    """Reads lines for one model, and checks what it writes."""

    def __init__(self, metadata: Metadata) -> None:
        self.metadata, self.source = metadata, metadata.source
        self.spans = lru_cache(REMEMBERED)(self._spans)  # a sentence is read, and then checked

    def keeps(self, search: Search) -> bool:
        return keeps_spans(self.metadata) and not search.raw

    def stands_in(self, search: Search) -> bool:
        """Whether spans are kept by codes, as they are for an imported model."""
        if search.raw or _is_raw(self.metadata) or not isinstance(self.source, PublishedTokenizer):
            return False
        return len(set(self.metadata.languages)) == 2  # which may be groups, or not be known

    @cached_property
    def conventions(self) -> Conventions:
        if isinstance(self.source, SlotTokenizer):
            return self.source.conventions
        return guess_conventions(self.source.pieces(range(len(self.source))))

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(*self.metadata.languages)

    @cached_property
    def translates(self) -> bool:
        """Whether the model is for two languages, and not for some other task."""
        return are_two_languages(self.metadata.languages) and not _is_raw(self.metadata)

    def sentences(self, line: str, search: Search, split: bool | None) -> list[str]:
        """Unless told, split a paragraph if the model keeps spans and knows single sentences."""
        if split is None:
            split = self.stands_in(search) or (
                self.keeps(search) and self.conventions.single_sentences
            )
        if not (split and INNER_STOP.search(line)):
            return [line]
        from scratchnmt.corpus.languages import language_code

        line = tidy(line, self.conventions) if self.keeps(search) else line
        language = language_code(self.metadata.languages[0])
        return split_sentences(line, language, search.glossary) or [line]

    def carrier(self, search: Search) -> Carrier:
        """How spans get through this model."""
        kind = Slots if self.keeps(search) else StandIns if self.stands_in(search) else Carrier
        return kind(self.source, self.metadata.target, self.conventions)

    def _spans(self, sentence: str, glossary: Glossary | None) -> Parts:
        line = tidy(sentence[:MAX_LINE_CHARS], self.conventions)
        return find_spans(line, self.conventions, self.numbers, glossary)

    def read(self, sentence: str, search: Search, attempt: Attempt = Attempt.USUAL) -> list[Masked]:
        """What the model is to read: one Masked, unless spans cut the sentence into pieces."""
        carrier = self.carrier(search)
        if isinstance(carrier, StandIns):
            parts = carrier.needed(self.spans(sentence, search.glossary), search.glossary)
            carrier.second_try = attempt is not Attempt.USUAL
        elif self.keeps(search):
            need = Need.CHECKED if attempt else Need.CARRIED
            parts = carried(self.spans(sentence, search.glossary), need)
        else:
            parts = with_markup(sentence[:MAX_LINE_CHARS])
        return carrier.read(parts, apart=attempt is Attempt.MARKUP)

    def needs(self, attempt: Attempt, sentence: str, translation: str, search: Search) -> bool:
        """Whether the sentence should be translated again in that way."""
        if self.stands_in(search) and isinstance(carrier := self.carrier(search), StandIns):
            needed = carrier.needed(self.spans(sentence, search.glossary), search.glossary)
            return bool(lost(needed, translation, self.numbers)) or not fits(sentence, translation)
        if attempt is Attempt.MARKUP or not self.keeps(search):
            return attempt is Attempt.MARKUP and not fits(sentence, translation)
        parts = self.spans(sentence, search.glossary)
        tried = [
            p
            for p in parts
            if isinstance(p, Span) and p.quantity and p.quantity.need is Need.CHECKED
        ]
        return bool(lost([*tried], translation, self.numbers))

    def write(self, masked: Masked, ids: list[int], search: Search) -> str:
        return self.carrier(search).write(masked, ids)

    def lost(self, sentences: list[str], translation: str, search: Search) -> list[str]:
        """The spans of a line's sentences that did not arrive."""
        if search.raw or not (search.glossary or self.translates or self.stands_in(search)):
            return []
        parts = [part for line in sentences for part in self.spans(line, search.glossary)]
        missing = [span for span in lost(parts, translation, self.numbers) if not span.hugs]
        if not self.keeps(search):  # such a model may rightly have translated a name
            missing = [s for s in missing if s.source != s.target or not _WORDS.fullmatch(s.source)]
        return list(dict.fromkeys(span.target for span in missing))

    def check(self, sentences: list[str], translation: str, search: Search, number: int) -> None:
        """Warn of each span that did not arrive."""
        promised = search.glossary or self.keeps(search) or self.stands_in(search)
        if promised and (missing := self.lost(sentences, translation, search)):
            named = ", ".join(f"'{text[:80]}'" for text in missing[:MOST_NAMED])
            more = f" and {len(missing) - MOST_NAMED} more" if len(missing) > MOST_NAMED else ""
            log.warning("Line %d: the translation lacks %s%s.", number, named, more)
