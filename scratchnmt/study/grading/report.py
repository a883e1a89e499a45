"""Grades as text and as JSON."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

from scratchnmt.checking.gradcheck import TOLERANCE
from scratchnmt.checking.verdict import table_row
from scratchnmt.study.grading.gradescope import Result
from scratchnmt.study.grading.marks import Grade, Mark

WIDTH = 45  # of the longest tensor's name


def outcome(grade: Grade) -> str:
    return f"{grade.status}, score {math.floor(grade.score * 100 + 1e-9)}%"


def table(marks: list[Mark]) -> Iterator[str]:
    for title, group in groupby(marks, lambda mark: mark.title):
        yield title
        for m in group:
            yield f"  {table_row(WIDTH, m.tensor, m.shape, m.norm, m.error, m.ok)}"


def complaints(grade: Grade) -> list[str]:
    """The first for each tensor, and then what is known of the equations."""
    first: dict[str, str] = {}
    for mark in grade.marks:
        if not mark.ok:
            first.setdefault(mark.tensor, f"{mark.title}, {mark.complaint}")
    return [*first.values(), *filter(None, [equation_table(grade), grade.hint])]


def equation_table(grade: Grade) -> str:
    rows = [f"  {name:{WIDTH}}  {'ok' if ok else 'WRONG'}" for name, ok in grade.equations.items()]
    title = "Each equation, given your own results for those before it:"
    return "\n".join([title, *rows]) if rows else ""


def as_result(grade: Grade) -> Result:
    """For Gradescope, which shows the student the name and the output."""
    parts = [outcome(grade), grade.message, "\n".join(table(grade.marks)), *complaints(grade)]
    return Result(grade.name, grade.score, "\n\n".join(filter(None, parts)))


def summary(grades: list[Grade]) -> str:
    """One line on all the marks, or nothing if a failure would make it untrue."""
    marks = [mark for grade in grades for mark in grade.marks]
    kinds = {mark.kind for mark in marks}
    kind = kinds.pop() if len(kinds) == 1 else "result"
    if wrong := sum(not mark.ok for mark in marks):
        return f"Wrong {kind}s: {wrong} of {len(marks)}."
    if any(grade.failure for grade in grades):
        return ""
    return (
        f"Every {kind} is right: {len(marks)} checked, "
        f"largest error {max(mark.error for mark in marks):.1e}, tolerance {TOLERANCE:.0e}."
    )


def as_json(grades: list[Grade]) -> dict[str, Any]:
    """JSON has no infinity and no nan, so such an error is null."""
    results = [
        {
            "name": grade.name,
            "exercise": grade.exercise,
            "status": grade.status,
            "ok": grade.status == "right",
            "score": grade.score,
            "message": grade.message or grade.hint,
            "equations": grade.equations,
            "marks": [
                asdict(mark) | {"error": mark.error if math.isfinite(mark.error) else None}
                for mark in grade.marks
            ],
        }
        for grade in grades
    ]
    return {"ok": all(result["ok"] for result in results), "results": results}
