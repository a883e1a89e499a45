import shutil
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from scratchnmt.backend import CPU, Device
from scratchnmt.commands.doctor import command
from scratchnmt.doctor import devices as doctor
from scratchnmt.training.step import Step
from tests.backend import emulator


def examine():
    """The exit status, and the text of each topic."""
    result = CliRunner().invoke(command, catch_exceptions=False)
    return result.exit_code, {line[:12].strip(): line[12:] for line in result.stdout.splitlines()}


@pytest.fixture
def bare(monkeypatch):
    """A machine without a driver, CuPy or mpi4py."""
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setattr(shutil, "which", lambda name: None)


@pytest.fixture
def plug_in(monkeypatch):
    """Makes devices appear as the machine's GPUs, with no NCCL."""

    def plug(*devices):
        def pick(name, index=0, **_):
            return devices[index] if name == "gpu" else CPU

        runtime = SimpleNamespace(getDeviceCount=lambda: len(devices))
        cuda = SimpleNamespace(runtime=runtime, nccl=SimpleNamespace(available=False))
        monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
        monkeypatch.setitem(sys.modules, "cupy.cuda", cuda)
        monkeypatch.setattr(doctor, "find_spec", lambda name: name == "cupy" or None)
        monkeypatch.setattr(doctor, "get_device", pick)

    return plug


def test_a_machine_with_only_a_cpu_is_healthy(bare, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    status, found = examine()
    assert status == 0
    assert f"numpy {np.__version__}" in found["Libraries"]
    assert found["BLAS"]
    assert "OMP_NUM_THREADS=7" in found["Cores"]
    assert found["Kernels"].startswith(("numpy", "compiled")) and " trains" in found["CPU"]
    assert "no NVIDIA driver" in found["GPU"]
    assert ".[mpi]" in found["MPI"]


def test_a_driver_without_cupy_is_told_what_to_install(bare, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    status, found = examine()
    assert status == 0
    assert ".[gpu]" in found["GPU"]


def test_a_cpu_that_does_not_learn_fails(bare, monkeypatch):
    monkeypatch.setattr(Step, "update", lambda *_, **__: None)
    status, found = examine()
    assert status == 1
    assert "does not learn" in found["CPU"]


class Inexact(Device):
    def gemm(self, a, b):
        return super().gemm(a * 1.1, b)


class Broken(Device):
    def gemm(self, a, b):
        raise RuntimeError("no cuBLAS\nand a screenful more")


def test_each_gpu_is_tried(plug_in):
    plug_in(Device(), Broken(), Inexact())
    status, found = examine()
    assert status == 1
    assert "trains" in found["GPU 0"]
    assert found["GPU 1"] == "cannot train: no cuBLAS"
    assert "disagrees with the CPU" in found["GPU 2"]
    assert "pip install nvidia-nccl" in found["NCCL"]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="Needs g++.")
def test_the_emulated_gpu_passes_in_bf16(monkeypatch):
    for name, module in emulator.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    status, found = examine()
    assert "bf16, graphs on) trains" in found["GPU 0"]
    assert status == 0


@pytest.mark.skipif(find_spec("mpi4py") is None, reason="Needs mpi4py.")
def test_mpi_is_named_or_its_library_is_missed(monkeypatch, tmp_path):
    assert doctor.mpi().text.startswith("mpi4py 4")
    monkeypatch.setenv("MPI4PY_LIBMPI", str(tmp_path / "absent"))
    assert "pip install mpich" in doctor.mpi().text


@pytest.mark.parametrize("library", ["sentencepiece", "sacrebleu", "numpy"])
def test_a_library_that_cannot_be_imported_fails(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    result = CliRunner().invoke(command, catch_exceptions=False)
    assert result.exit_code == 1 and f"cannot be imported: {library}." in result.stderr
