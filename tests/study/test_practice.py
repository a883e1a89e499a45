"""Each exercise holds the real forward pass and no answer, and `gradcheck` marks a solution."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from scratchnmt.checking.gradcheck import reals
from scratchnmt.commands import main
from scratchnmt.study.checks import CHECKS
from scratchnmt.study.practice import EXERCISES, where_to_read

NOTES = Path(__file__).parents[2] / "derivations"
BLANK = "raise NotImplementedError"
each_exercise = pytest.mark.parametrize("name", EXERCISES)

LINEAR = """self.weight.grad += rows(dy).T @ rows(x)
        if self.bias is not None:
            self.bias.grad += rows(dy).sum(axis=0)
        return dy @ self.weight.value"""

# Borrows the package's backward pass, and runs it on the exercise's own parameters and cache.
BORROWED = """import copy, scratchnmt.layers
        real, (_, dy, cache, *_) = copy.copy(self), locals().values()
        real.__class__ = getattr(scratchnmt.layers, type(self).__name__)
        return real.backward(dy, cache)"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def exercise(name, solution=BLANK):
    assert run("practice", name).exit_code == 0
    path = Path(f"my_{name}.py")
    start, _, end = path.read_text(encoding="utf-8").rpartition(BLANK)
    path.write_text(start + solution + end, encoding="utf-8")
    return str(path)


@each_exercise
def test_an_exercise_computes_what_the_layer_computes(name):
    names = runpy.run_path(exercise(name))
    for check in CHECKS[name]:
        kind = names[check.kind.__name__]
        assert kind is not check.kind
        outputs = [reals(c.probe().forward()[0]) for c in (check, check._replace(kind=kind))]
        for expected, actual in zip(*outputs, strict=True):
            np.testing.assert_array_equal(actual, expected)


@each_exercise
def test_an_exercise_gives_no_answer_away(name):
    path = exercise(name)
    source = Path(path).read_text(encoding="utf-8")
    assert re.findall(r"def (\w*(?:backward|_fold))", source) == ["backward"]
    result = run("gradcheck", path)
    assert result.exit_code == 1
    assert "in backward: not written yet" in result.stderr


@each_exercise
def test_an_exercise_can_be_solved(name):
    result = run("gradcheck", exercise(name, BORROWED))
    assert result.exit_code == 0, result.output
    assert result.stdout == run("gradcheck", name).stdout


@each_exercise
def test_every_gradient_points_at_equations_that_exist(name):
    notes = "".join(note.read_text(encoding="utf-8") for note in NOTES.glob("*.md"))
    for verdict in (verdict for check in CHECKS[name] for verdict in check.probe().report()):
        advice = where_to_read(name, verdict.tensor)
        assert (NOTES / re.search(r"derivations/(\S+\.md)", advice)[1]).is_file()
        numbers = re.findall(r"\(\d+\.\d+\)", advice)
        assert numbers
        assert not [number for number in numbers if rf"\qquad {number}" not in notes]


def test_only_the_wrong_gradient_is_blamed():
    result = run("gradcheck", exercise("linear", LINEAR.replace(".sum(", ".mean(")))
    assert result.exit_code == 1
    assert re.findall(r"^  (\w+) .* WRONG$", result.stdout, re.MULTILINE) == ["bias"]
    assert re.findall("See .*", result.stdout) == ["See (1.4) in derivations/01-linear.md."]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("return dy @ x", "in backward: ValueError: matmul"), ("return dy +", "invalid syntax")],
)
def test_a_crash_is_reported_with_its_line(line, cause):
    path = exercise("linear", line)
    number = Path(path).read_text(encoding="utf-8").splitlines().index(" " * 8 + line) + 1
    result = run("gradcheck", path)
    assert result.exit_code == 1
    assert f"my_linear.py, line {number}" in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "There is no file mine.py"),
        ("", "does not say what to check"),
        ("EXERCISE = 'linear'", "must define the class Linear"),
        ("def example(): return [1, 2]", "Expected an instance of scratchnmt.layers.Layer"),
    ],
)
def test_a_file_with_nothing_to_check_is_refused(source, cause):
    if source is not None:
        Path("mine.py").write_text(source)
    result = run("gradcheck", "mine.py")
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_students_work_is_never_overwritten():
    path = exercise("linear", LINEAR)
    result = run("practice", "linear")
    assert result.exit_code == 1
    assert "Name another with -o" in result.stderr
    assert run("gradcheck", path).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["luong"], "There is no exercise 'luong'"),
        (["linear", "-o", "linear.txt"], "ending in .py"),
        (["linear", "-o", "absent/linear.py"], "Cannot write"),
    ],
)
def test_a_bad_request_writes_nothing(arguments, cause):
    result = run("practice", *arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not list(Path().iterdir())


def test_quotes_in_the_files_name_stay_inside_its_docstring():
    name = '""" + 1 \\N.py'
    assert run("practice", "maxout", "-o", name).exit_code == 0
    assert name in runpy.run_path(name)["__doc__"]


def test_with_no_name_the_exercises_are_listed():
    assert [line.split()[0] for line in run("practice").stdout.splitlines()] == list(EXERCISES)
