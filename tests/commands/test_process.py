"""The program as a process: its standard streams, its signals and the commands that it suggests."""

import signal
import subprocess
import sys
import time

import pytest

from scratchnmt.errors import quoted
from tests.runs import PROGRAM, needs_signals, trained


@pytest.mark.skipif(sys.platform == "win32", reason="Closes the streams with sh.")
@pytest.mark.parametrize(
    ("closing", "status", "message"),
    [("<&-", 1, "input is closed"), (">&-", 1, "output is closed"), ("2>&-", 0, "")],
)
def test_a_closed_stream_gives_no_traceback(closing, status, message):
    words = ["sh", "-c", f'"$@" {closing}', "sh", *PROGRAM, "translate", trained()]
    done = subprocess.run(words, input="eins\n", capture_output=True, text=True)
    assert done.returncode == status and message in done.stderr
    assert len(done.stderr.splitlines()) == status


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_draft(name, tmp_path):
    words = [*PROGRAM, "translate", trained(), "-o", tmp_path / "out.txt"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not list(tmp_path.rglob("out.txt")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("library", ["click", "numpy"])
def test_ctrl_c_during_start_up_gives_no_traceback(library):
    code = f"""
import signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == {library!r}:
            signal.raise_signal(signal.SIGINT)

sys.meta_path.insert(0, Finder())
from scratchnmt.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", code, "doctor"], capture_output=True)
    assert done.returncode in (1, 130) and done.stderr.strip() in (b"", b"Aborted!")


@pytest.mark.parametrize(
    ("word", "posix", "windows"),
    [
        ("model", "model", "model"),
        ("runs\\1", "'runs\\1'", "runs\\1"),
        ("my model", "'my model'", '"my model"'),
        ("你好。", "'你好。'", '"你好。"'),
    ],
)
def test_a_suggestion_is_quoted_for_the_systems_shell(word, posix, windows):
    assert (quoted(word, windows=False), quoted(word, windows=True)) == (posix, windows)
