"""Recognise a translation that repeats itself, and cut the repeats out."""

from collections.abc import Sequence

import regex

from scratchnmt.text.patterns import LETTER, UNSPACED
from scratchnmt.text.tokenizer_base import Tokenizer

LONGEST = 32  # pieces in one turn of a loop

_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+")


def without_loops(ids: Sequence[int], tokenizer: Tokenizer) -> list[int]:
    """The ids with one turn of each loop.

    A loop is a run that comes three times in a row, or twice if it has three words or more. Digits
    and punctuation may repeat freely, as they do in 1000.
    """
    ids, start = list(ids), 0
    if len(set(ids)) + 2 > len(ids):  # too few repeats for any loop, as in most sentences
        return ids
    while start < len(ids):
        for size in range(1, min(LONGEST, (len(ids) - start) // 2) + 1):
            end = start + size
            while end < len(ids) and ids[end] == ids[end - size]:
                end += 1
            turns = (end - start) // size
            if turns > 1 and _is_loop(ids[start : start + size], turns, tokenizer):
                # A last turn that the length limit cut short goes too.
                del ids[start + size : end if end == len(ids) else start + turns * size]
                break
        start += 1
    return ids


def _is_loop(turn: list[int], turns: int, tokenizer: Tokenizer) -> bool:
    text = tokenizer.decode(turn)
    return bool(LETTER.search(text)) and (turns > 2 or len(_WORD.findall(text)) > 2)
