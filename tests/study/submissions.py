"""Files as students hand them in: an exercise, with its solution from solutions/ written in."""

import ast
from pathlib import Path

from click.testing import CliRunner

from scratchnmt.commands import main
from scratchnmt.study.practice import BLANK, FORWARD, find_exercise

SOLUTIONS = Path(__file__).with_name("solutions")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def solution(name):
    """The body of the function that the exercise leaves out."""
    exercise = find_exercise(name)
    if name.endswith(FORWARD):
        source, function = exercise.source, exercise.method("forward")
        del function.body[0]  # the docstring
    else:
        source = (SOLUTIONS / f"{name}.py").read_text(encoding="utf-8")
        function = next(n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef))
    return "\n".join(source.splitlines()[function.body[0].lineno - 1 : function.end_lineno]).strip()


def submission(path, name, *changes, solved=True):
    """Write the exercise, solved, and then changed by each (old, new) pair of strings."""
    start, _, end = find_exercise(name).text(name, path.name).rpartition(BLANK)
    text = start + (solution(name) if solved else BLANK) + end
    for old, new in changes:
        assert old in text
        text = new.join(text.rsplit(old, 1))
    path.write_text(text, encoding="utf-8")
    return str(path)
