"""A reader who does what docs/tutorial.md says sees what it shows."""

import doctest
import inspect
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from scratchnmt import check_gradients

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCK = re.compile(r"^```(python|diff|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PROGRAMS = {"python": [sys.executable], "scratchnmt": [sys.executable, "-m", "scratchnmt"]}

BRIEFLY = ["--max-steps=2", "--embed-size=8", "--hidden-size=8", "--max-length=3"]


def run(command, shown, folder):
    program, *arguments = shlex.split(command)
    if arguments[0] == "train":  # the notebook's test trains the same model until it translates
        arguments += BRIEFLY
    if arguments[0] == "translate":
        shown = "...\n"
    result = subprocess.run(
        PROGRAMS[program] + arguments,
        cwd=folder,
        # An edit within the same second could otherwise be hidden by a cached .pyc.
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    output = result.stdout + result.stderr
    assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), output
    assert result.returncode == ("Wrong gradients" in shown)


def edit(path, diff):
    old, new = ("".join(re.findall(rf"^\{sign}(.*\n)", diff, re.MULTILINE)) for sign in "-+")
    source = path.read_text(encoding="utf-8")
    assert source.count(old) == 1
    path.write_text(source.replace(old, new), encoding="utf-8")


def test_the_tutorial_from_start_to_end(tmp_path):
    commands = []
    for block in BLOCK.finditer(PAGE):
        kind, body = block.groups()
        last_named = tmp_path / re.findall(r"`(\w+\.py)`", PAGE[: block.start()])[-1]
        if kind == "python":
            last_named.write_text(body, encoding="utf-8")
        elif kind == "diff":
            edit(last_named, body)
        else:
            for exchange in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, _, shown = exchange.partition("\n")
                run(command, shown, tmp_path)
                commands.append(command)
    assert len(commands) == PAGE.count("\n$ ") > 0


def test_the_defaults_are_those_of_the_function():
    call = re.search(r"check_gradients\(layer, \*inputs, (.*?)\)", PAGE)[1]
    shown = {name: float(value) for name, value in re.findall(r"(\w+)=([^,]+)", call)}
    assert shown == inspect.getfullargspec(check_gradients).kwonlydefaults


def test_the_training_loop_is_short_and_learns(capsys):
    page = (ROOT / "docs" / "training-loop.md").read_text(encoding="utf-8")
    code, shown = re.findall(r"^```(?:python|text)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert len(code.splitlines()) <= 30
    exec(code, {})
    output = capsys.readouterr().out
    assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), output
