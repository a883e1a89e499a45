"""Cut a paragraph into sentences, but never within a span."""

import re
from collections.abc import Iterator
from itertools import pairwise

from scratchnmt.spans.glossary import Glossary
from scratchnmt.spans.patterns import disguised
from scratchnmt.text.tokenizer_base import one_line

WINDOW, MARGIN = 1500, 250
"""sentencex takes time with the square of a text's quotations, so it is shown this many characters
at a time, and a margin on either side."""

_QUOTED_STOP = re.compile(r"""(?<=[。！？])[”」』]\s*(?=\w)""")  # which the pure Python one misses
_ENCLOSING = re.compile(r"""["“”„«»()\[\]（）「」『』【】《》]|(?<!\w)['‘]|['’](?!\w)""")


def split_sentences(text: str, language: str = "en", glossary: Glossary | None = None) -> list[str]:
    """The sentences of `text`, stripped. Nothing but the space between them is lost.

    `language` is a code such as de, which says what abbreviations to expect.
    """
    # sentencex lacks Khmer's full stop, and refuses half of a surrogate pair.
    shown = disguised(one_line(text), glossary.find(text) if glossary else ()).replace("។", "।")
    cuts, in_german = [0], set(_ends(shown, "de"))  # whose rules know dates such as 3. Mai
    # It also leaves whatever is in quotation marks or brackets whole, so ask again without them.
    bare = _ENCLOSING.sub(" ", shown)
    within = (
        n for n in _ends(bare, language) if not _ENCLOSING.search(_gap_before(n, shown, bare))
    )
    for end in sorted({*_ends(shown, language), *within}):
        sentence = shown[max(cuts[-1], end - MARGIN) : end].strip()
        after_a_number = sentence[-1:] == "." and sentence[-2:-1].isdecimal()
        numbers_an_item = sentence[:-1].isdecimal()
        if not after_a_number or (end in in_german and not numbers_an_item):
            cuts.append(end)
    parts = (text[start:end].strip() for start, end in pairwise([*cuts, len(text)]))
    return [part for part in parts if part]


def _ends(text: str, language: str) -> Iterator[int]:
    """Where each sentence but the last ends. A window begins at a sentence, so that quotes pair."""
    start = done = 0
    while done < len(text):
        ends = [start + end for end in _boundaries(text[start : done + WINDOW + MARGIN], language)]
        ends = [end for end in ends if done < end <= done + WINDOW]
        yield from ends
        done += WINDOW
        start = max([start, *ends, done - WINDOW])


def _boundaries(text: str, language: str) -> list[int]:
    """By `segment`, since setup.cfg may pick the pure Python sentencex, which has nothing else."""
    import sentencex

    starts, place = [], 0
    for sentence in filter(None, map(str.strip, sentencex.segment(language, text))):
        if (start := text.find(sentence, place)) >= 0:
            starts.append(start)
            place = start + len(sentence)
    return sorted({*starts[1:], *(found.end() for found in _QUOTED_STOP.finditer(text))})


def _gap_before(end: int, shown: str, bare: str) -> str:
    """What `shown` has where `bare` has spaces before `end`."""
    start = end
    while start and bare[start - 1].isspace():
        start -= 1
    return shown[start:end]
