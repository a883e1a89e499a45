"""Running one file and marking it. This is the part that runs in the file's own process."""

import json
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from scratchnmt.checking.gradcheck import Probe
from scratchnmt.checking.model import own_checks
from scratchnmt.checking.verdict import GradientError
from scratchnmt.errors import UserError
from scratchnmt.models import architecture
from scratchnmt.models.files import is_file_name
from scratchnmt.study.grading.equations import judge_equations
from scratchnmt.study.grading.gates import wrong_gate
from scratchnmt.study.grading.marks import Grade, gradient_marks, mark_model
from scratchnmt.study.grading.nudges import Nudged
from scratchnmt.study.grading.tasks import WrongForward, answer_test, tasks


def explained(error: BaseException, path: Path) -> tuple[str, str]:
    """The kind of a failure, and a message that names its line in the file."""
    if isinstance(error, UserError):
        return "error", str(error)
    if isinstance(error, GradientError):
        return "wrong" if isinstance(error, WrongForward) else "error", f"{path}: {error}"
    if "source code string cannot contain null bytes" in str(error):
        return "error", f"{path} is not UTF-8 text. Save it as UTF-8."
    if isinstance(error, SyntaxError):
        return "error", f"{error.filename or path}, line {error.lineno}: {error.msg}."
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).resolve() == path.resolve()]
    place = f"{path}, line {own[-1].lineno}, in {own[-1].name}" if own else str(path)
    if own and isinstance(error, NotImplementedError):
        cure = "Replace `raise NotImplementedError` with your code."
        return "unfinished", f"{place}: not written yet. {cure}"
    if isinstance(error, SystemExit):
        return "error", f"{place}: the file exits before it can be checked."
    line = f"\n    {own[-1].line}" if own else ""
    return "error", f"{place}: {type(error).__name__}: {error}{line}"


@contextmanager
def students_code(grade: Grade, path: Path, worth: int = 1) -> Iterator[None]:
    """Whatever goes wrong within this block costs `worth` marks, and grading goes on."""
    try:
        yield
    except (Exception, SystemExit) as error:
        grade.fail(*explained(error, path), missed=worth)


@contextmanager
def calls_to(is_wanted: Callable[[CodeType], bool]) -> Iterator[list[str]]:
    """The names of the wanted functions that are called within the block."""
    names: list[str] = []

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and is_wanted(frame.f_code):
            names.append(f"{frame.f_globals['__name__']}.{frame.f_code.co_name}")

    sys.setprofile(watch)
    try:
        yield names
    finally:
        sys.setprofile(None)


def mark_exercise(grade: Grade, path: Path, names: dict[str, Any], exercise: str) -> None:
    work = list(tasks(exercise))
    if work[0].wanted not in names:
        kind = "function" if work[0].wanted == exercise else "class"
        grade.fail("error", f"{path} must define the {kind} {work[0].wanted}.")
        return
    answer = names[work[0].wanted]
    try:
        with calls_to(answer_test(exercise)) as borrowed:
            for task in work:
                with students_code(grade, path, task.worth):
                    grade.marks += task.mark(answer)
    except Nudged as sign:
        cure = "Derive the gradient, and leave the differences to the checker."
        grade.void("numerical", f"{path} takes finite differences: {sign}. {cure}")
        return
    if borrowed:
        grade.void("borrowed", f"{path} runs scratchnmt's own answer, in {borrowed[0]}.")
    elif grade.score < 1 and not grade.failure:
        with suppress(Exception):  # code that suits only the sizes of the check gets no more
            grade.equations = judge_equations(exercise, answer)
            if any(mark.tensor == "x" and not mark.ok for mark in grade.marks):
                grade.hint = wrong_gate(exercise, answer)


def mark_example(grade: Grade, path: Path, example: Callable[[], Any]) -> None:
    layer, *inputs = example()
    report = Probe(layer, inputs).report()
    if not report.failures and all(verdict.norm <= verdict.rounding for verdict in report):
        raise WrongForward("The output depends on nothing, so there is no gradient to check.")
    grade.marks = gradient_marks(path.name, "", report)


def grade_model(target: str) -> Grade:
    """Check the class that FILE.py:Class names."""
    grade, (file, _, name) = Grade(target), target.rpartition(":")
    with students_code(grade, Path(file)):
        mark_model(grade, name, own_checks(architecture(target)))
    if any(not mark.ok for mark in grade.marks):
        grade.hint = (
            "A mistake spoils every gradient that is computed from it, and no other.\n"
            "So start with the wrong tensor that is nearest to the loss, and the layer after it."
        )
    return grade


def grade_here(target: str, exercise: str | None) -> Grade:
    """A file is an exercise, or else defines `example()`, which returns a layer and its inputs."""
    grade, path = Grade(target, exercise), Path(target)
    with students_code(grade, path):
        names = runpy.run_path(target)
        grade.exercise = exercise or (str(names["EXERCISE"]) if "EXERCISE" in names else None)
        if grade.exercise:
            mark_exercise(grade, path, names, grade.exercise)
        elif "example" in names:
            mark_example(grade, path, names["example"])
        else:
            grade.fail(
                "error",
                f"{path} does not say what to check. Start from `scratchnmt practice NAME`, "
                "define `example()` to return a layer and its inputs, "
                f"or name a model as {path}:Class.",
            )
    return grade


def main(target: str, exercise: str, reply: str) -> None:
    if is_file_name(target):
        grade = grade_model(target)
    else:
        sys.path.append(str(Path(target).resolve().parent))  # for the file's own imports
        grade = grade_here(target, exercise or None)
    Path(reply).write_text(json.dumps(asdict(grade)), encoding="utf-8")
