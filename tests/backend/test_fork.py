"""A process may fork while another of its threads computes, as `multiprocessing` does on Linux."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from scratchnmt.backend.cpu.compilers import find_compiler
from tests.runs import fluent

PROGRAM = """
import faulthandler, os, sys, threading, scratchnmt
model = scratchnmt.load(sys.argv[1], device="cpu", kernels=sys.argv[2])
lines = ["eins zwei drei", "vier null"] * 100
expected, done = model.translate(lines), threading.Event()

def keep_busy():
    while not done.is_set():
        model.translate(lines)

threading.Thread(target=keep_busy).start()
try:
    for turn in range(int(sys.argv[3])):
        done.wait(0.003 * (turn % 7))
        if not os.fork():
            faulthandler.dump_traceback_later(30, exit=True)
            os._exit(model.translate(lines) != expected)
        assert os.wait()[1] == 0
finally:
    done.set()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows does not fork.")
@pytest.mark.parametrize("kernels", ["numpy", "compiled"])
def test_the_child_translates_too(kernels):
    if kernels == "compiled" and not find_compiler():
        pytest.skip("There is no C++ compiler.")
    command = [sys.executable, "-c", PROGRAM, fluent(), kernels, "8"]
    threads = {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ | threads, check=True)
