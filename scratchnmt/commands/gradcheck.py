"""`scratchnmt gradcheck`: a table of every gradient against finite differences."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from scratchnmt.commands import gradescope
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.study.grading.marks import Grade


def is_file(name: str) -> bool:
    return name.endswith(".py") or ".py:" in name


def grades(names: tuple[str, ...], exercise: str | None, seconds: float) -> Iterator["Grade"]:
    from scratchnmt.checking.checks import CHECKS
    from scratchnmt.course.limited import side_by_side
    from scratchnmt.models import ARCHITECTURES
    from scratchnmt.study.grading.marks import Grade, gradient_marks, mark_model
    from scratchnmt.study.grading.process import grade_file
    from scratchnmt.study.practice import find_exercise

    for name in names:
        if name not in CHECKS and not is_file(name):
            raise UserError(f"There is no check '{name}'. Name a .py file or: {', '.join(CHECKS)}.")
    if exercise:
        find_exercise(exercise)
        if not names or not all(name.endswith(".py") for name in names):
            raise UserError("--exercise says how to grade files. Name only .py files with it.")
    files = [name for name in names if is_file(name)]
    graded = side_by_side(lambda f: grade_file(f, exercise, seconds or None, len(names) > 1), files)
    for name in names or CHECKS:
        if is_file(name):
            yield next(graded)
        elif name in ARCHITECTURES:
            mark_model(grade := Grade(name), name, CHECKS[name])
            yield grade
        else:
            marks = (gradient_marks(name, c.variant, c.probe().report()) for c in CHECKS[name])
            yield Grade(name, marks=[mark for group in marks for mark in group])


def show(coming: Iterator["Grade"]) -> list["Grade"]:
    """Print each table as it comes, then what is wrong, and then the grades."""
    from scratchnmt.checking.verdict import heading
    from scratchnmt.study.grading.report import WIDTH, complaints, outcome, summary, table

    done: list[Grade] = []
    for grade in coming:
        if grade.marks and not any(earlier.marks for earlier in done):
            click.echo(f"  {heading(WIDTH)}")
        if is_file(grade.name):
            click.echo(f"{grade.name}: {outcome(grade)}")
        for line in table(grade.marks):
            click.echo(line)
        if grade.message:
            click.echo(f"Error: {grade.message}", err=True)
        done.append(grade)

    files = [grade for grade in done if is_file(grade.name)]
    for grade in done:
        owner = f"{grade.name}: " if len(done) > 1 and is_file(grade.name) else ""
        for complaint in complaints(grade):
            click.echo(f"\n{owner}{complaint}")
    if len(files) > 1:
        width = max(len(grade.name) for grade in files)
        rows = (f"{g.name:{width}}  {g.exercise or '-':26}  {outcome(g)}" for g in files)
        click.echo("\n".join(["", *rows]))
    if last := summary(done):
        click.echo(f"\n{last}")
    return done


@click.command("gradcheck")
@click.argument("names", nargs=-1, metavar="[NAME | FILE.py | FILE.py:Class]...")
@click.option(
    "--exercise", metavar="NAME", help="Grade every file as this exercise, whatever it says itself."
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, 86_400),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="Stop a file that computes or sleeps for longer. 0 is no limit, as a debugger needs.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
@gradescope.flags
def command(
    names: tuple[str, ...], exercise: str | None, time_limit: float, as_json: bool, **given: Any
) -> None:
    """Check hand-written gradients against finite differences, and grade exercises.

    With no NAME, check every parameter and input of every layer and model. NAME is a layer, such as
    lstm, or an architecture, such as luong. FILE.py comes from `scratchnmt practice`, or defines
    example() to return a layer and its inputs. FILE.py:Class is a model of your own.

    Each file runs in a process of its own. That is no sandbox: the code can do whatever you can.

    The error is the distance between the two gradients as a share of the gradient's norm. The exit
    status is 1 if anything is wrong.
    """
    from scratchnmt.study.grading import report

    coming = grades(names, exercise, time_limit)
    done = list(coming) if as_json else show(coming)
    if as_json:
        click.echo(json.dumps(report.as_json(done), ensure_ascii=False))
    gradescope.write(map(report.as_result, done), **given)
    if any(grade.status != "right" for grade in done):
        raise click.exceptions.Exit(1)
