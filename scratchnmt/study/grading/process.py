"""Grading a file in a process of its own, so that a crash or an endless loop costs only its grade.

This is no sandbox. The file runs with the user's rights, and could forge its own result.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from scratchnmt.course.limited import run_limited
from scratchnmt.study.grading.marks import Grade, Mark

START = """\
import os, sys
sys.path[:] = sys.argv[4:]
from scratchnmt.study.grading.submission import main
main(*sys.argv[1:4])
sys.stdout.flush()
os._exit(0)  # without waiting for any thread that the file has started
"""


def grade_file(target: str, exercise: str | None, seconds: float | None, quiet: bool) -> Grade:
    """Unless `quiet`, the file may use the terminal, and what it prints goes to standard error."""
    failed = Grade(target, exercise)
    if target.endswith(".py") and not Path(target).is_file():
        cure = "`scratchnmt practice NAME` writes one."
        return failed.fail("error", f"There is no file {target}. {cure}")
    with tempfile.TemporaryDirectory() as scratch:
        reply = Path(scratch, "grade.json")
        status = run_limited(
            [sys.executable, "-c", START, target, exercise or "", reply, *sys.path],
            seconds,
            stdin=subprocess.DEVNULL if quiet else None,
            stdout=subprocess.DEVNULL if quiet else 2,
            stderr=subprocess.DEVNULL if quiet else None,
        )
        if status is None:
            return failed.fail(
                "timeout",
                f"{target} did not finish within {seconds:g} seconds. "
                "Look for an endless loop, or raise --time-limit.",
            )
        if not reply.exists():
            message = f"{target} ended its process, with status {status}, before it was checked."
            return failed.fail("error", message)
        fields = json.loads(reply.read_text(encoding="utf-8"))
    return Grade(**fields | {"marks": [Mark(**mark) for mark in fields["marks"]]})
