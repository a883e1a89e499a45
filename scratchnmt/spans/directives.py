"""Positions for the directives of a format string, which a translation may put in another order."""

from itertools import count

import regex

from scratchnmt.spans import patterns

UNNUMBERED = regex.compile(
    r"(?<!%)%[\-+#0']*\d*(?:\.\d+)?(?:hh|ll|[hlLjzt])?(?:[diouxXeEfFgGcsrp@]|<PRI\w+>)"
    r"|(?<![{$])\{(?:[!:][^{}]*)?\}"
)
"""%s and {}, which take their arguments in turn."""


def numbered(directive: str, index: int) -> str:
    """The directive for the argument of that index, counted from 0."""
    return f"%{index + 1}${directive[1:]}" if directive[0] == "%" else f"{{{index}{directive[1:]}"


_IN_A_LINE = regex.compile(
    rf"(?:{patterns.CODE.pattern}|{patterns.ADDRESS.pattern})(*SKIP)(*FAIL)"
    rf"|(?<!\d)(?=%)(?:{UNNUMBERED.pattern})(?![A-Za-z])",
    regex.VERSION1,
)
_POSITION = regex.compile(r"(?<=%)(\d{1,3})\$")


def with_positions(line: str) -> str:
    """The line with its % directives numbered, if it has several and none has a number."""
    if line.count("%") < 2 or _POSITION.search(line) or len(_IN_A_LINE.findall(line)) < 2:
        return line
    indices = count()
    return _IN_A_LINE.sub(lambda found: numbered(found[0], next(indices)), line)


def in_order(translation: str) -> bool:
    positions = list(map(int, _POSITION.findall(translation)))
    return positions == sorted(positions)


def without_positions(translation: str) -> str:
    return _POSITION.sub("", translation)
