"""Plain text, whose line breaks and indentation stay."""

from collections.abc import Iterator

import regex

from scratchnmt.documents.segments import Place, Results, Segment, written


def places(text: str, language: str) -> Iterator[Place]:
    return map(_place, regex.finditer(r"[^\r\n]+", text))


def _place(line: regex.Match[str]) -> Place:
    segment = Segment([line[0]], line.start(), adds_stop=True)

    def write(results: Results) -> str:
        return written(results[segment].parts)

    return Place(line.start(), line.end(), [segment], write)
