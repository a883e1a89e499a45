"""Join sentences into a line, in scripts with or without spaces."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice

_HANZI = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_IS_HANZI = re.compile(f"[{_HANZI}]")
_UNSPACED = re.compile(f"[{_HANZI}\u3000-\u30ff\uff00-\uff65]")  # with kana and wide punctuation
_QUOTES = "\"'“”‘’"
_PRIVATE = re.compile("[\U00100000-\U0010fffd]")  # which stand in for markup
_LINES_TO_JUDGE = 1000


def _is_wide(marks: str) -> bool:
    return _UNSPACED.search(marks) is not None


def join_sentences(parts: Iterable[str]) -> str:
    """One line, with a space between sentences except in Chinese and Japanese."""
    joined: list[str] = []
    for part in filter(None, map(str.strip, parts)):
        if joined:
            before, after = _PRIVATE.sub("", joined[-1]), _PRIVATE.sub("", part)
            left, right = before.rstrip(_QUOTES + ".!?")[-1:], after.lstrip(_QUOTES)[:1]
            if not (_is_wide(before.rstrip(_QUOTES)[-1:]) or (_is_wide(left) and _is_wide(right))):
                joined.append(" ")
        joined.append(part)
    return "".join(joined)


def is_chinese(lines: Iterable[str]) -> bool:
    """Whether the first lines are mostly Chinese, counting a hanzi as three other letters."""
    text = "".join(line[:1000] for line in islice(filter(None, lines), _LINES_TO_JUDGE))
    hanzi = len(_IS_HANZI.findall(text))
    return 3 * hanzi > sum(map(str.isalpha, text)) - hanzi
