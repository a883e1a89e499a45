"""Mathematics and code as HTML, for the notes and the explain page. markup.css styles them."""

import re
from functools import cache

from latex2mathml.converter import convert
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from scratchnmt.study.notes.catalogue import PACKAGE, read

STYLE = read(PACKAGE / "study" / "notes" / "markup.css")
FORMATTER = HtmlFormatter(nowrap=True)
lexer = cache(get_lexer_by_name)

RELATION = r"\\mathrel\{[+-]\}=|=|\\(?:approx|leq?|geq?|leftarrow)\b"
SHORT = 40  # characters of LaTeX; so few fit on any line

RESPACED = {
    "<mo><mrow><mo>&#x0002B;</mo></mrow></mo><mo>&#x0003D;</mo>": "<mo>+=</mo>",
    "<mi>;</mi>": "<mo>;</mo>",
    "<mi>log</mi>": '<mi>log</mi><mspace width="0.17em" />',
    'width="negativethinmathspace"': 'style="margin-left: -0.14em"',
    '<mo stretchy="true">&#x000AF;</mo>': '<mo class="bar">&#x000AF;</mo>',
}
"""Where latex2mathml's markup comes out badly in a browser, and what to write instead."""


@cache
def mathml(latex: str, display: str = "inline") -> str:
    markup = convert(latex, display=display)
    for written, better in RESPACED.items():
        markup = markup.replace(written, better)
    return markup


def clauses(latex: str) -> list[str]:
    r"""Cut at each outermost \quad, so that a narrow screen can put the parts on several lines."""
    parts, start, depth = [], 0, 0
    for token in re.finditer(r"\\[a-zA-Z]+|\\.|[{}]", latex):
        depth += token[0] in ("{", r"\left", r"\begin")
        depth -= token[0] in ("}", r"\right", r"\end")
        if depth == 0 and token[0] in (r"\quad", r"\qquad"):
            parts.append(latex[start : token.start()])
            start = token.end()
    return [*parts, latex[start:]]


def sides(latex: str) -> list[str]:
    """Cut before each outermost relation, as a long equation is broken in print."""
    parts, start, depth = [], 0, 0
    for token in re.finditer(rf"({RELATION})|\\[a-zA-Z]+|\\?.", latex):
        depth += token[0] in ("{", "(", "[", r"\{", r"\left", r"\begin")
        depth -= token[0] in ("}", ")", "]", r"\}", r"\right", r"\end")
        if depth == 0 and token[1] and latex[start : token.start()].strip():
            parts.append(latex[start : token.start()])
            start = token.start()
    first, *rest = *parts, latex[start:]
    return [first, *("{}" + part for part in rest)]  # the braces keep the space before the sign


def inline(latex: str) -> str:
    """Mathematics within a line of text. A browser cannot break one <math> element."""
    if len(latex) <= SHORT:
        return mathml(latex)
    return "".join(f'<span class="side">{mathml(side)}</span>' for side in sides(latex))


def formula(latex: str, number: str | None) -> str:
    """A displayed equation, with its number if it has one. What cannot be broken scrolls."""
    written = "".join(
        f'<div class="clause">{"".join(mathml(side, "block") for side in sides(clause))}</div>'
        for clause in clauses(latex)
    )
    label = f'<span class="number">({number})</span>' if number else ""
    return f'<div class="formula"><div class="clauses">{written}</div>{label}</div>'


def coloured(code: str, language: str = "python") -> str:
    return highlight(code, lexer(language), FORMATTER).rstrip()
