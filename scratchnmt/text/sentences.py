"""Cut a paragraph into sentences and join their translations, in scripts with or without spaces."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice, pairwise

from scratchnmt.text.patterns import disguised
from scratchnmt.text.tokenizer_base import one_line

_HANZI = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_IS_HANZI = re.compile(f"[{_HANZI}]")
_UNSPACED = re.compile(f"[{_HANZI}\u3000-\u30ff\uff00-\uff65]")  # with kana and wide punctuation
_QUOTES = "\"'“”‘’"
_ENCLOSING = re.compile(r"""["“”„«»()\[\]（）「」『』【】《》]|(?<!\w)['‘]|['’](?!\w)""")
_LINES_TO_JUDGE = 1000


def split_sentences(text: str, language: str = "en") -> list[str]:
    """The sentences of `text`, stripped. Nothing but the space between them is lost.

    `language` is a code such as de, which says what abbreviations to expect.
    """
    # sentencex lacks Khmer's full stop, and refuses half of a surrogate pair.
    shown = disguised(one_line(text)).replace("។", "।")
    cuts, in_german = [0], set(_ends(shown, "de"))  # whose rules know dates such as 3. Mai
    # It also leaves whatever is in quotation marks or brackets whole, so ask again without them.
    bare = _ENCLOSING.sub(" ", shown)
    within = (
        n for n in _ends(bare, language) if not _ENCLOSING.search(_gap_before(n, shown, bare))
    )
    for end in sorted({*_ends(shown, language), *within}):
        sentence = shown[cuts[-1] : end].strip()
        after_a_number = sentence[-1:] == "." and sentence[-2:-1].isdecimal()
        numbers_an_item = sentence[:-1].isdecimal()
        if not after_a_number or (end in in_german and not numbers_an_item):
            cuts.append(end)
    parts = (text[start:end].strip() for start, end in pairwise([*cuts, len(text)]))
    return [part for part in parts if part]


def _ends(text: str, language: str) -> list[int]:
    """Where each sentence but the last ends."""
    import sentencex

    return [each["end_index"] for each in sentencex.get_sentence_boundaries(language, text)[:-1]]


def _gap_before(end: int, shown: str, bare: str) -> str:
    """What `shown` has where `bare` has spaces before `end`."""
    start = end
    while bare[start - 1].isspace():
        start -= 1
    return shown[start:end]


def _is_wide(marks: str) -> bool:
    return _UNSPACED.search(marks) is not None


def join_sentences(parts: Iterable[str]) -> str:
    """One line, with a space between sentences except in Chinese and Japanese."""
    joined: list[str] = []
    for part in filter(None, map(str.strip, parts)):
        if joined:
            left, right = joined[-1].rstrip(_QUOTES + ".!?")[-1:], part.lstrip(_QUOTES)[:1]
            if not (
                _is_wide(joined[-1].rstrip(_QUOTES)[-1:]) or (_is_wide(left) and _is_wide(right))
            ):
                joined.append(" ")
        joined.append(part)
    return "".join(joined)


def is_chinese(lines: Iterable[str]) -> bool:
    """Whether the first lines are mostly Chinese, counting a hanzi as three other letters."""
    text = "".join(line[:1000] for line in islice(filter(None, lines), _LINES_TO_JUDGE))
    hanzi = len(_IS_HANZI.findall(text))
    return 3 * hanzi > sum(map(str.isalpha, text)) - hanzi
