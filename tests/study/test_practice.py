"""Each exercise is short, holds no answer, and can be solved."""

import os
import re
import runpy
from pathlib import Path

import pytest

from scratchnmt.study.grading.submission import grade_here
from scratchnmt.study.practice import EXERCISES, FORWARD, where_to_read
from tests.study.submissions import run, submission

ROOT = Path(__file__).parents[2]
NAMES = [*EXERCISES, *(name + FORWARD for name, e in EXERCISES.items() if e.is_layer)]
each_exercise = pytest.mark.parametrize("name", NAMES)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each_exercise
def test_an_exercise_is_short_and_starts_unsolved(name):
    assert run("practice", name).exit_code == 0
    assert len(Path(f"my_{name}.py").read_text(encoding="utf-8").splitlines()) < 90
    grade = grade_here(f"my_{name}.py", None)
    assert (grade.exercise, grade.status, grade.score) == (name, "unfinished", 0)
    assert "not written yet" in grade.message


@each_exercise
def test_an_exercise_can_be_solved_and_every_mark_points_at_equations(name):
    """Solving a layer's forward exercise with its plain code holds that code to the real layer."""
    grade = grade_here(submission(Path("mine.py"), name), None)
    assert (grade.status, grade.score) == ("right", 1), grade
    notes = "".join(note.read_text(encoding="utf-8") for note in ROOT.glob("derivations/*.md"))
    for mark in grade.marks:
        advice = where_to_read(name, mark.tensor)
        assert (ROOT / re.search(r"derivations/\S+\.md", advice)[0]).is_file()
        numbers = re.findall(r"\([\d.]+\)", advice)
        assert numbers
        assert not [number for number in numbers if rf"\qquad {number}" not in notes]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/data/released-exercises/*")), ids=lambda path: path.stem
)
def test_a_solved_exercise_of_an_earlier_release_still_passes(path):
    Path(path.stem).write_bytes(path.read_bytes())
    grade = grade_here(path.stem, None)
    assert grade.status == "right", grade


def test_the_flag_names_the_forward_exercise():
    assert "fill in `forward`" in run("practice", "lstm", "--forward").stdout
    source = Path("my_lstm_forward.py").read_text(encoding="utf-8")
    assert "(4.1), (4.2), (4.3), (4.4), (4.5), (4.17)" in source
    assert "np.split" not in source
    assert "def backward" not in source


def test_a_students_work_is_never_overwritten():
    path = submission(Path("my_linear.py"), "linear")
    result = run("practice", "linear")
    assert result.exit_code == 1
    assert "Name another with -o" in result.stderr
    assert grade_here(path, None).status == "right"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["luong"], "There is no exercise 'luong'"),
        (["adam", "--forward"], "no forward pass to write"),
        (["linear", "-o", "linear.txt"], "ending in .py"),
        (["linear", "-o", "absent/linear.py"], "Cannot write"),
    ],
)
def test_a_bad_request_writes_nothing(arguments, cause):
    result = run("practice", *arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not list(Path().iterdir())


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these characters in a name.")
def test_quotes_in_the_files_name_stay_inside_its_docstring():
    name = '""" + 1 \\N.py'
    assert run("practice", "maxout", "-o", name).exit_code == 0
    assert name in runpy.run_path(name)["__doc__"]


def test_with_no_name_the_exercises_are_listed():
    assert [line.split()[0] for line in run("practice").stdout.splitlines()] == list(EXERCISES)
