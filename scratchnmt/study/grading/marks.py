"""What grading yields: a mark for each tensor, and a grade for each file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.checking.checks import Check
from scratchnmt.checking.gradcheck import TOLERANCE
from scratchnmt.checking.model import Findings, about_unused, examine, judge
from scratchnmt.checking.verdict import Verdict
from scratchnmt.study.practice import where_to_read


@dataclass(frozen=True)
class Mark:
    check: str
    variant: str
    kind: str  # "gradient" or "value"
    tensor: str
    shape: tuple[int, ...]
    norm: float
    error: float  # as a share of the norm
    ok: bool
    complaint: str

    @property
    def title(self) -> str:
        return f"{self.check} ({self.variant})" if self.variant else self.check


@dataclass
class Grade:
    name: str  # of the file, or of the package's own check
    exercise: str | None = None
    marks: list[Mark] = field(default_factory=list)
    missed: int = 0  # marks that could not be given, because of the failure
    failure: str = ""  # "wrong", "unfinished", "error", "timeout", "borrowed" or "numerical"
    message: str = ""  # about the failure
    hint: str = ""  # about the wrong marks as a whole
    equations: dict[str, bool] = field(
        default_factory=dict
    )  # which are right, if not all marks are

    @property
    def right(self) -> int:
        return sum(mark.ok for mark in self.marks)

    @property
    def score(self) -> float:
        """The share of the marks that are right, or of the equations if that is more."""
        by_equation = sum(self.equations.values()) / max(1, len(self.equations))
        return max(self.right / max(1, len(self.marks) + self.missed), by_equation)

    @property
    def status(self) -> str:
        return self.failure or ("right" if self.score == 1 else "wrong")

    def fail(self, failure: str, message: str, missed: int = 1) -> "Grade":
        """Record a failure. The first is the one that is told."""
        self.missed += missed
        if not self.failure:
            self.failure, self.message = failure, message
        return self

    def void(self, failure: str, message: str) -> None:
        """Take back every mark."""
        self.marks, self.failure = [], ""
        self.fail(failure, message)


def gradient_marks(check: str, variant: str, report: Iterable[Verdict]) -> list[Mark]:
    marks = []
    for verdict in report:
        advice = "" if verdict.agrees else where_to_read(check, verdict.tensor)
        complaint = "" if verdict.ok else f"{verdict.complaint()}\n  {advice}".rstrip()
        measures = verdict.shape, verdict.norm, verdict.error, verdict.ok
        marks.append(Mark(check, variant, "gradient", verdict.tensor, *measures, complaint))
    return marks


def mark_model(grade: Grade, name: str, checks: list[Check]) -> None:
    """Every gradient on short sentences, and then whatever long ones show."""
    for check in checks:
        report = judge(check)
        found = Findings(None, None, []) if report.failures else examine(check)
        variant = f"{check.variant}, long sentences" if found.report else check.variant
        grade.marks += gradient_marks(name, variant, found.report or report)
        if found.search:
            grade.fail("wrong", f"{name} would not translate as it trains: {found.search}.")
        if found.unused:
            grade.hint = grade.hint or about_unused(found.unused)


def difference(theirs: Any, ours: Array | list[Any], counted: Any = True) -> tuple[float, str]:
    """The relative error, and the worst of it in words. A list of lists must be equal."""
    if isinstance(ours, list):
        listed = (isinstance(theirs, list | tuple) or np.ndim(theirs) == 2) and all(
            map(np.ndim, theirs)
        )
        theirs = [np.asarray(row).tolist() for row in theirs] if listed else theirs
        return 0.0 if listed and theirs == ours else np.inf, f": yours are {theirs}, ours {ours}."
    if np.shape(theirs) != ours.shape:
        return np.inf, f" has the shape {np.shape(theirs)}, and should have {ours.shape}."
    theirs = np.asarray(theirs, float)
    gaps = np.where(counted, np.abs(theirs - ours), 0)
    worst = np.unravel_index(gaps.argmax(), ours.shape)
    words = f"[{', '.join(map(str, worst))}]: yours is {theirs[worst]:.7g}, ours {ours[worst]:.7g}."
    return float(np.linalg.norm(gaps) / np.linalg.norm(ours)), words


def value_mark(
    check: str, variant: str, tensor: str, theirs: Any, ours: Array | list[Any], counted: Any = True
) -> Mark:
    error, words = difference(theirs, ours, counted)
    ok = error <= TOLERANCE
    complaint = "" if ok else f"{tensor}{words}\n  {where_to_read(check, tensor)}"
    shape, norm = (
        ((len(ours),), 0.0) if isinstance(ours, list) else (ours.shape, np.linalg.norm(ours))
    )
    return Mark(check, variant, "value", tensor, shape, float(norm), error, ok, complaint)
