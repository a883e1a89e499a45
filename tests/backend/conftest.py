"""Each test that asks for `open_gpu` or `gpu` runs twice: on the emulator, and on a real card."""

import shutil
import sys

import pytest

from scratchnmt.backend import get_device
from scratchnmt.backend.cpu.compilers import find_compiler
from tests.backend import emulator


@pytest.fixture
def install_emulator(monkeypatch):
    """A function that makes `import cupy` give the emulator, and returns it."""
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("The emulator needs Linux and g++.")

    def install(**card):
        for name, module in emulator.modules(**card).items():
            monkeypatch.setitem(sys.modules, name, module)
        return sys.modules["cupy"]

    yield install
    emulator.streams.synchronize_device()


@pytest.fixture(params=["emulator", pytest.param("card", marks=pytest.mark.gpu)])
def open_gpu(request):
    if request.param == "emulator":
        request.getfixturevalue("install_emulator")()

    def opened(precision="fp32"):
        if precision in ("tf32", "bf16") and get_device("gpu").precision == "fp32":
            pytest.skip(f"This card has no {precision}.")
        return get_device("gpu", precision)

    return opened


@pytest.fixture
def emulated(install_emulator):
    """Like `open_gpu`, for a test that a card has nothing to add to."""
    install_emulator()
    return lambda precision="fp32": get_device("gpu", precision)


@pytest.fixture
def gpu(open_gpu):
    return open_gpu()


@pytest.fixture(params=["compiled", "emulator", pytest.param("card", marks=pytest.mark.gpu)])
def fusing(request):
    """Each device that traces."""
    if request.param == "emulator":
        request.getfixturevalue("install_emulator")()
    if request.param != "compiled":
        return get_device("gpu", "fp32")
    if not find_compiler():
        pytest.skip("There is no C++ compiler.")
    return get_device("cpu", kernels="compiled")
