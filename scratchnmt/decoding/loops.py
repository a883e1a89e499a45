"""Recognise a translation that repeats itself, and cut the repeats out.

A loop is a run that comes three times in a row, or twice if it has three words or more. Digits and
punctuation may repeat freely, as they do in 1000.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import regex

from scratchnmt.text.characters import LETTER, UNSPACED

LONGEST = 32  # pieces in one turn of a loop

T = TypeVar("T")

_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+")
_UNIT = regex.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


def without_loops(pieces: Sequence[T], spell: Callable[[list[T]], str]) -> list[T]:
    """The pieces with one turn of each loop. `spell` gives the text of some of them."""
    pieces, start = list(pieces), 0
    if len(set(pieces)) + 2 > len(pieces):  # too few repeats for any loop, as in most sentences
        return pieces
    while start < len(pieces):
        for size in range(1, min(LONGEST, (len(pieces) - start) // 2) + 1):
            end = start + size
            while end < len(pieces) and pieces[end] == pieces[end - size]:
                end += 1
            turns = (end - start) // size
            if turns > 1 and _is_loop(spell(pieces[start : start + size]), turns):
                # A last turn that the length limit cut short goes too.
                del pieces[start + size : end if end == len(pieces) else start + turns * size]
                break
        start += 1
    return pieces


def repeats_itself(text: str) -> bool:
    """Whether a source has a loop of its own, as "No, no, no!" has."""
    words = _UNIT.findall(text.casefold())
    return without_loops(words, " ".join) != words


def _is_loop(turn: str, turns: int) -> bool:
    return bool(LETTER.search(turn)) and (turns > 2 or len(_WORD.findall(turn)) > 2)
