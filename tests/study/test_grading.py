"""`gradcheck` on students' files: the right verdict, the right credit and a useful complaint."""

import json
import re
import sys
from pathlib import Path

import pytest

from scratchnmt.course import limited
from scratchnmt.study.grading.submission import grade_here
from scratchnmt.study.practice import BLANK
from tests.study import classroom
from tests.study.submissions import run, submission

BIAS, DX = "rows(dy).sum(axis=0)", "return dy @ self.weight.value"
FOOTER = '\nEXERCISE = "'
FORGET = "df = dc[t + 1] * c[t] * f * (1 - f)"


def at_the_end(code):
    return FOOTER, f"\n{code}{FOOTER}"


CLASS = [
    # The exercise, the changes to its solution, the status, the score, and words of the complaint.
    *((name, [], "right", 1, "") for name in ("linear", "lstm", "attention", "adam")),
    ("linear", [(DX, f"print(dy); {DX}")], "right", 1, ""),
    (
        "lstm_forward",
        [("(h[1:],", "(h[1:] * (np.arange(4)[:, None] < lengths)[..., None],")],
        "right",
        1,
        "",
    ),
    ("linear", [(BIAS, "rows(dy).mean(axis=0)")], "wrong", 0.8, "See (1.4)"),
    ("linear", [("weight.grad +=", "weight.grad =")], "wrong", 0.6, "overwrites"),
    (
        "embedding",
        [("np.add.at(self.weight.grad, ids, ", "self.weight.grad[ids] += (")],
        "wrong",
        0,
        "See (2.2)",
    ),
    (
        "lstm",
        [(FORGET, FORGET.replace("c[t] ", "c[t + 1] "))],
        "wrong",
        13 / 14,
        "forget gate (4.9) is wrong. It has the factor c where c_prev belongs.",
    ),
    (
        "lstm",
        [(FORGET, FORGET.replace(" * (1 - f)", ""))],
        "wrong",
        13 / 14,
        "forget gate (4.9) is wrong. It lacks the factor (1 - f).",
    ),
    (
        "lstm",
        [(" * (1 - tanh_c**2)", "")],
        "wrong",
        13 / 14,
        "cell (4.7) is wrong. It lacks the factor (1 - tanh(c)^2).",
    ),
    (
        "lstm",
        [("dh[t] +=", "dh[t] =")],
        "wrong",
        12 / 14,
        "A single step is right, and several are not",
    ),
    (
        "lstm",
        [("dc[t + 1] * f\n", "dc[t + 1]\n")],
        "wrong",
        13 / 14,
        "previous c (4.11) is wrong. It lacks the factor f.",
    ),
    ("lstm", [("dc[last] += dfinal[1]", "")], "wrong", 13 / 14, "Check (4.18)"),
    (
        "gru",
        [("(h[t] - n)", "(n - h[t])")],
        "wrong",
        12 / 13,
        "update gate (12.7) is wrong. Its sign is wrong.",
    ),
    (
        "adam",
        [("(np.sqrt(v_hat) + EPSILON)", "np.sqrt(v_hat + EPSILON)")],
        "wrong",
        11 / 12,
        "See (9.5)",
    ),
    (
        "beam_search",
        [("beam_size - len(finished)", "beam_size if len(finished) < beam_size else 0")],
        "wrong",
        0.5,
        "See (10.1)",
    ),
    ("decoder_step", [("< lengths[:, None]", "< 9")], "wrong", 0.7, "See (6) and (7)"),
    ("cache_step", [("ancestors[parents]", "ancestors")], "wrong", 11 / 12, "then (32.3)"),
    ("conv1d_forward", [("x * inside", "x")], "wrong", 0.25, "y["),
    (
        "linear",
        [("return y.", "return 0 * y."), ("self.weight.grad +=", "return 0 * x;")],
        "wrong",
        0,
        "forward no longer computes Linear",
    ),
    ("linear", [at_the_end("from scratchnmt.layers import Linear")], "borrowed", 0, "own answer"),
    (
        "maxout",
        [("first_won =", "import scratchnmt; return scratchnmt.layers.Maxout().backward(dy, x);")],
        "borrowed",
        0,
        "own answer",
    ),
    ("linear", [(DX, BLANK)], "unfinished", 0, "in backward: not written yet"),
    (
        "linear",
        [("if self.bias is not None:", "if True:")],
        "error",
        0.6,
        "in backward: AttributeError",
    ),
    ("linear", [(DX, "return dy +")], "error", 0, "invalid syntax"),
]
UNRULY = [
    ("linear", [(DX, BLANK), at_the_end("import sys; sys.exit(0)")], "error", 0, "exits before"),
    ("linear", [(DX, "import os; os._exit(0)")], "error", 0, "ended its process"),
    ("linear", [(DX, "import os; os.kill(os.getpid(), 9)")], "error", 0, "ended its process"),
    ("linear", [(DX, "import time; time.sleep(600)")], "timeout", 0, "did not finish"),
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("name", "changes", "status", "score", "words"), CLASS)
def test_a_submission_gets_its_verdict(name, changes, status, score, words):
    grade = grade_here(submission(Path("mine.py"), name, *changes), None)
    assert (grade.status, grade.score) == (status, pytest.approx(score))
    assert words in "".join([grade.message, grade.hint, *(mark.complaint for mark in grade.marks)])


def graded(name, *changes):
    return grade_here(submission(Path("mine.py"), name, *changes), None)


@pytest.mark.parametrize("student", classroom.HONEST[10:])  # test_practice.py has the plain ones
def test_right_work_that_resembles_finite_differences_gets_full_marks(student):
    grade = graded(*student)
    assert (grade.status, grade.score) == ("right", 1), grade.message


@pytest.mark.parametrize("student", classroom.DIFFERENCES)
def test_finite_differences_get_nothing(student):
    grade = graded(*student)
    assert (grade.status, grade.score) == ("numerical", 0), grade.message


@pytest.mark.parametrize(("name", "slip", "equation"), classroom.SLIPS)
def test_one_slip_costs_only_its_own_equation(name, slip, equation):
    grade = graded(name, slip)
    assert [each for each, ok in grade.equations.items() if not ok] == [equation]
    assert grade.status == "wrong" and 0.75 <= grade.score < 1


@pytest.mark.parametrize(
    ("name", "slip", "equation"),
    [
        ("lstm", ("dh[last] +=", "dh[last] ="), "final state (4.18)"),
        ("gru", ("+= dfinal[0]", "= dfinal[0]"), "final state (4.18)"),
        ("lstm", ("dc[t + 1] += dh[t + 1] * o * (1 - tanh_c**2)", ""), "cell (4.7)"),
    ],
)
def test_a_slip_that_stops_the_gradient_still_leaves_most_marks(name, slip, equation):
    grade = graded(name, slip)
    assert not grade.equations[equation] and grade.score >= 0.75


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("lstm", "return 0 * cache.x, 0 * dy[1]"),
        ("gru", "return cache.x, dy[1]"),
        ("attention", "return 0 * cache.queries, 0 * cache.states"),
        ("scaled_attention", "return cache[:3]"),
    ],
)
def test_a_pass_of_the_right_shapes_alone_gets_nothing(name, body):
    assert graded(*classroom.instead(name, body)).score == 0


def test_gradescope_gets_a_test_for_each_file_and_keeps_the_earlier_ones():
    Path("results.json").write_text('{"tests": [{"name": "style", "score": 1}]}')
    path = submission(Path("mine.py"), *classroom.SLIPS[3][:2])
    run("gradcheck", path, "absent.py", "--gradescope", "results.json", "--points", 7)
    style, lstm, absent = json.loads(Path("results.json").read_text())["tests"]
    assert (style["score"], lstm["score"], lstm["max_score"], absent["score"]) == (1, 6.5, 7, 0)
    assert re.search(r"forget gate \(4.9\) +WRONG", lstm["output"])
    Path("grades.json").write_text("[1]")
    assert "Name another" in run("gradcheck", "absent.py", "--gradescope", "grades.json").stderr
    assert Path("grades.json").read_text() == "[1]"


def test_the_time_limit_counts_computing_and_not_waiting():
    starved = "import time\nfor _ in range(12): time.sleep(0.1); sum(range(10**6))"
    assert limited.run_limited([sys.executable, "-S", "-c", starved], 1) == 0
    assert limited.run_limited([sys.executable, "-S", "-c", "while 1: 0"], 0.2) is None


def test_a_file_that_exits_or_crashes_costs_only_its_own_grade():
    cases = [*UNRULY[:3], CLASS[4], CLASS[6]]
    files = [submission(Path(f"s {n}.py"), case[0], *case[1]) for n, case in enumerate(cases)]
    result = run("gradcheck", "--json", *files)
    reply = json.loads(result.stdout)
    assert (result.exit_code, reply["ok"]) == (1, False)
    for file, (*_, status, score, words), found in zip(files, cases, reply["results"], strict=True):
        assert (found["name"], found["status"], found["score"]) == (file, status, score)
        assert words in str(found)


def test_a_file_that_hangs_is_stopped():
    path = submission(Path("mine.py"), "linear", *UNRULY[3][1])
    result = run("gradcheck", path, "--time-limit", 0.5)
    assert (result.exit_code, result.stdout) == (1, "mine.py: timeout, score 0%\n")
    assert "within 0.5 seconds" in result.stderr


def test_several_files_end_with_a_list_of_grades():
    files = submission(Path("a.py"), "linear", *CLASS[6][1]), submission(Path("b.py"), "maxout")
    result = run("gradcheck", *files, "absent.py", "--exercise", "linear")
    assert result.exit_code == 1
    assert re.findall(r"^  (\w+) .* WRONG$", result.stdout, re.MULTILINE) == ["bias"]
    assert "\na.py: linear, bias[" in result.stdout
    assert re.findall(r"^(\S+) +linear +(\w+), score (\d+)%$", result.stdout, re.MULTILINE) == [
        ("a.py", "wrong", "80"),
        ("b.py", "error", "0"),
        ("absent.py", "error", "0"),
    ]
    assert "b.py must define the class Linear" in result.stderr
    assert "There is no file absent.py" in result.stderr


def test_a_crash_is_reported_with_its_line():
    path = submission(Path("mine.py"), "linear", (DX, "return dy @ x"))
    number = Path(path).read_text(encoding="utf-8").splitlines().index("        return dy @ x") + 1
    assert f"mine.py, line {number}, in backward: ValueError" in grade_here(path, None).message


SILENT = """from scratchnmt.layers import Layer
import numpy as np
class Silent(Layer):
    def forward(self, x): return 0 * x, None
    def backward(self, dy, cache): return 0 * dy
def example(): return Silent(), np.ones(3)
"""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "does not say what to check"),
        ("EXERCISE = 'linear'", "must define the class Linear"),
        ("EXERCISE = 'liner'", "There is no exercise 'liner'"),
        ("def example(): return [1, 2]", "Expected an instance of scratchnmt.layers.Layer"),
        (SILENT, "depends on nothing"),
    ],
)
def test_a_file_with_nothing_to_check_is_refused(source, cause):
    Path("mine.py").write_text(source)
    grade = grade_here("mine.py", None)
    assert grade.score == 0
    assert cause in grade.message
