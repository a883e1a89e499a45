"""From a line to the ids that a model reads, and from the ids that it writes to text."""

import logging
from functools import cached_property

from scratchnmt.decoding.arguments import Search
from scratchnmt.spans.carriers import Carrier, Slots
from scratchnmt.spans.finding import find_spans, is_plain, lost, tidy, with_markup
from scratchnmt.spans.masking import Masked
from scratchnmt.spans.sentences import split_sentences
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.characters import INNER_STOP
from scratchnmt.text.conventions import Conventions, guess_conventions
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.slots import SlotTokenizer

log = logging.getLogger("scratchnmt")

MOST_NAMED = 5  # lost spans in one warning


def is_for_real_text(preset: str | None, raw: bool, languages: tuple[str, str]) -> bool:
    """Whether a run is meant to translate what people write, and so should keep spans."""
    from scratchnmt.corpus.languages import is_language, language_code

    if raw or preset not in ("small", "best"):
        return False
    return all(map(is_language, languages)) and len(set(map(language_code, languages))) == 2


def keeps_spans(metadata: Metadata) -> bool:
    return isinstance(metadata.source, SlotTokenizer) and not _is_raw(metadata)


def _is_raw(metadata: Metadata) -> bool:
    return bool(metadata.training.get("options", {}).get("raw"))


class Processor:
    """Reads lines for one model, and checks what it writes."""

    def __init__(self, metadata: Metadata) -> None:
        self.metadata, self.source = metadata, metadata.source
        self.hinted = False

    def keeps(self, search: Search) -> bool:
        return keeps_spans(self.metadata) and not search.raw

    @cached_property
    def conventions(self) -> Conventions:
        if isinstance(self.source, SlotTokenizer):
            return self.source.conventions
        return guess_conventions(self.source.pieces(range(len(self.source))))

    @cached_property
    def warns(self) -> bool:
        """Whether the model keeps spans, or would if it were trained today."""
        model = self.metadata
        preset = model.training.get("preset")
        return keeps_spans(model) or is_for_real_text(preset, _is_raw(model), model.languages)

    def sentences(self, line: str, search: Search, split: bool | None) -> list[str]:
        """Unless told, split a paragraph if the model keeps spans and knows single sentences."""
        if split is None:
            split = self.keeps(search) and self.conventions.single_sentences
        if not (split and INNER_STOP.search(line)):
            return [line]
        from scratchnmt.corpus.languages import language_code

        line = tidy(line, self.conventions) if self.keeps(search) else line
        language = language_code(self.metadata.languages[0])
        return split_sentences(line, language, search.glossary) or [line]

    def carrier(self, search: Search) -> Carrier:
        """How spans get through this model."""
        kind = Slots if self.keeps(search) else Carrier
        return kind(self.source, self.metadata.target, self.conventions)

    def read(self, sentence: str, search: Search, apart: bool = False) -> list[Masked]:
        """What the model is to read: one Masked, unless spans cut the sentence into pieces."""
        sentence = sentence[:MAX_LINE_CHARS]
        if self.keeps(search):
            parts = find_spans(tidy(sentence, self.conventions), self.conventions, search.glossary)
        else:
            parts = with_markup(sentence)
        return self.carrier(search).read(parts, apart)

    def write(self, masked: Masked, ids: list[int], search: Search) -> str:
        return self.carrier(search).write(masked, ids)

    def lost(self, sentences: list[str], translation: str, search: Search) -> list[str]:
        """The spans of a line's sentences that did not arrive."""
        if search.raw:
            return []
        if not search.glossary:  # a plain line's only spans are names, and slots lose none
            sentences = [line for line in sentences if not is_plain(line, self.conventions)]
        lines = (tidy(sentence[:MAX_LINE_CHARS], self.conventions) for sentence in sentences)
        parts = [
            part for line in lines for part in find_spans(line, self.conventions, search.glossary)
        ]
        missing = lost(parts, translation) if parts else []
        return missing if missing and (search.glossary or self.warns) else []

    def check(self, sentences: list[str], translation: str, search: Search, number: int) -> None:
        """Warn of each span that did not arrive, and once of a paragraph that was not split."""
        if missing := self.lost(sentences, translation, search):
            named = ", ".join(f"'{text[:80]}'" for text in missing[:MOST_NAMED])
            more = f" and {len(missing) - MOST_NAMED} more" if len(missing) > MOST_NAMED else ""
            log.warning("Line %d: the translation lacks %s%s.", number, named, more)
        if self.hinted or search.raw or len(sentences) > 1 or not self.conventions.single_sentences:
            return
        if len(self.sentences(sentences[0], search, split=True)) > 1 and self.warns:
            self.hinted = True
            log.warning(
                "Line %d has several sentences, and a model may drop some. "
                "--split-sentences translates them one at a time.",
                number,
            )
