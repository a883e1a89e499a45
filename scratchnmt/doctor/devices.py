"""What this installation can do, found by trying it, and what to install for the rest."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_info

from scratchnmt.backend import CPU, Device, get_device, make_key
from scratchnmt.backend.choose import NoGpuError
from scratchnmt.backend.cores import THREAD_SETTINGS, cores
from scratchnmt.backend.cpu.build import instructions
from scratchnmt.backend.cpu.compilers import find_compiler
from scratchnmt.doctor.libraries import Finding
from scratchnmt.errors import UserError, summary
from scratchnmt.layers import Weights
from scratchnmt.models import Loss, ModelConfig, build_model
from scratchnmt.text.batches import make_batch
from scratchnmt.training.optimizers import Adam
from scratchnmt.training.parallel.launch import INSTALL_MPI
from scratchnmt.training.parallel.nccl import load_nccl
from scratchnmt.training.step import Step

STEPS = 4  # a GPU runs the first, records the second and replays the rest
TOLERANCE = {
    "fp32": 1e-3,
    "tf32": 1e-2,
    "fp16": 1e-2,
    "bf16": 3e-2,
}  # relative to the CPU's loss

ASK_MPI = """
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
name, version = MPI.get_vendor()
print(f"mpi4py {mpi4py.__version__} on {name} {'.'.join(map(str, version))}")
"""


def examine() -> Iterator[Finding]:
    yield Finding("BLAS", blas())
    settings = [f"{name}={os.environ[name]}" for name in THREAD_SETTINGS if name in os.environ]
    with CPU.active():
        used = f"{cores()} used of {os.cpu_count()}"
    yield Finding("Cores", ", ".join([used, *settings]))
    reference, device = losses(CPU), get_device("cpu")
    yield kernels(device)
    yield judge("CPU", device, losses(device), reference)
    yield from gpus(reference)
    yield mpi()


def kernels(chosen: Device) -> Finding:
    if chosen is not CPU:
        compiler = " ".join(find_compiler() or ["a compiler that is gone"])
        return Finding("Kernels", f"compiled by {compiler}, for {instructions()[0]}")
    try:
        get_device("cpu", kernels="compiled")
    except UserError as error:
        return Finding("Kernels", f"numpy. {error}")
    return Finding("Kernels", "numpy, because the layers have been edited and their kernels not")


def blas() -> str:
    loaded = [
        f"{library['internal_api']} {library['version']}, threads: {library['num_threads']}"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    ]
    # Apple's Accelerate does not report its threads.
    return "; ".join(loaded) or np.show_config("dicts")["Build Dependencies"]["blas"]["name"]


def losses(device: Device) -> list[float]:
    """The loss per piece at each of a few training steps of a tiny model on one batch."""
    batch = make_batch([[4, 5, 6], [7, 4]], [[5, 6], [7, 4, 5, 6]], device.bucket)
    pieces, history = 8, []  # with </s>
    with device.active():
        model = build_model(ModelConfig(8, 8, embed_size=16, hidden_size=16))
        weights = Weights(model)
        weights.initialise(seed=0)
        step = Step(Loss(model), Adam(weights, 5.0, 0.0, 0.0))
        for number in range(1, STEPS + 1):
            step.gradient(batch, make_key(0, number), 1 / pieces)
            step.update(number, rate=0.01)
            history.append(step.tally().loss / pieces)
            step.clear_tally()
    return history


def judge(topic: str, device: Device, history: list[float], reference: list[float]) -> Finding:
    change = f"the loss went from {history[0]:.3f} to {history[-1]:.3f} in {STEPS} steps"
    if not 0 < history[-1] < history[0]:
        return Finding(topic, f"{device.describe()} does not learn: {change}", ok=False)
    if not np.allclose(history, reference, rtol=TOLERANCE[device.precision]):
        return Finding(topic, f"{device.describe()} disagrees with the CPU: {change}", ok=False)
    return Finding(topic, f"{device.describe()} trains: {change}")


def gpus(reference: list[float]) -> Iterator[Finding]:
    if find_spec("cupy") is None and not shutil.which("nvidia-smi"):
        yield Finding("GPU", "none: no NVIDIA driver was found. The CPU needs nothing more.")
        return
    try:
        get_device("gpu")
    except NoGpuError as error:
        yield Finding("GPU", str(error))
        return
    from cupy import cuda

    count = cuda.runtime.getDeviceCount()
    for index in range(count):
        try:
            device = get_device("gpu", index=index)
            yield judge(f"GPU {index}", device, losses(device), reference)
        except Exception as error:
            yield Finding(f"GPU {index}", f"cannot train: {summary(error)}", ok=False)
    if count > 1:
        try:
            yield Finding("NCCL", f"version {load_nccl().get_version()}")
        except UserError as error:
            yield Finding("NCCL", str(error))


def mpi() -> Finding:
    """Asked in a process of its own, since a broken MPI library can end the one that loads it."""
    if find_spec("mpi4py") is None:
        return Finding("MPI", f"not installed; only several processes need it. {INSTALL_MPI}")
    answer = subprocess.run([sys.executable, "-c", ASK_MPI], capture_output=True, text=True)
    if answer.returncode:
        return Finding("MPI", "mpi4py cannot load an MPI library. Run: pip install mpich")
    launcher = shutil.which("mpiexec") or "no mpiexec on the PATH"
    return Finding("MPI", f"{answer.stdout.strip()}; {launcher}")
