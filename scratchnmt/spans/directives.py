"""Positions for the directives of a format string, which a translation may put in another order."""

import regex

UNNUMBERED = regex.compile(
    r"(?<!%)%[\-+#0']*\d*(?:\.\d+)?(?:hh|ll|[hlLjzt])?(?:[diouxXeEfFgGcsrp@]|<PRI\w+>)"
    r"|(?<![{$])\{(?:[!:][^{}]*)?\}"
)
"""%s and {}, which take their arguments in turn."""


def numbered(directive: str, index: int) -> str:
    """The directive for the argument of that index, counted from 0."""
    return f"%{index + 1}${directive[1:]}" if directive[0] == "%" else f"{{{index}{directive[1:]}"
