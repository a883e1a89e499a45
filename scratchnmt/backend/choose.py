"""Turning `--device` and `--precision` into a device."""

import logging
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from scratchnmt.backend.cpu.int8 import Int8Device
from scratchnmt.backend.device import CPU, Device
from scratchnmt.errors import UserError, summary

log = logging.getLogger("scratchnmt")

DEVICES = ("auto", "cpu", "gpu")
PRECISIONS = ("fp32", "tf32", "bf16", "fp16", "int8")
KERNELS = ("auto", "numpy", "compiled")

OLDEST_CARD = (7, 5)  # compute capability; the T4
FIRST_WITH_BF16 = (8, 0)

INSTALL = (
    "In the scratchnmt folder, run: pip install '.[gpu]' (or '.[gpu13]', if you use CUDA 13). "
    "Or use --device cpu."
)


class NoGpuError(UserError):
    """There is no card that this program can use."""


class NotSetUpError(NoGpuError):
    """Nothing suggests that a card was meant to be used, so `auto` takes the CPU without a word."""


def get_device(
    name: str = "auto",
    precision: str | None = None,
    index: int = 0,
    kernels: str = "auto",
    may_compile: bool = True,
) -> Device:
    """The device called `name`. `index` picks one of several GPUs. No precision: the fastest.

    `kernels` says how the CPU computes. Unless it `may_compile`, `auto` waits for no compiler.
    """
    if kernels not in KERNELS:
        raise UserError(f"There are no kernels {kernels!r}. Choose from {', '.join(KERNELS)}.")
    if name not in DEVICES:
        raise UserError(f"There is no device {name!r}. Choose from {', '.join(DEVICES)}.")
    if precision not in (None, *PRECISIONS):
        raise UserError(
            f"There is no precision {precision!r}. Choose from {', '.join(PRECISIONS)}."
        )
    if (name, precision) == ("gpu", "int8"):
        raise UserError("--precision int8 is for the CPU. On a GPU, use bf16 or fp16.")
    if name != "cpu" and precision != "int8":
        try:
            return open_gpu(precision, index)
        except NoGpuError as error:
            if name == "gpu":
                raise
            if not isinstance(error, NotSetUpError):
                log.warning("Using the CPU. %s", error)
    if precision not in (None, "fp32", "int8"):
        raise UserError(f"--precision {precision} needs a GPU. The CPU computes in fp32 or int8.")
    on_numpy = Int8Device() if precision == "int8" else CPU
    if kernels == "numpy":
        return on_numpy
    return open_compiled(on_numpy, kernels == "compiled", may_compile)


def open_compiled(on_numpy: Device, required: bool, may_compile: bool) -> Device:
    """The CPU with compiled kernels or, unless they are `required`, NumPy if there are none."""
    from scratchnmt.backend.cpu.build import NoKernelsError, load_library
    from scratchnmt.backend.cpu.device import CompiledDevice

    try:
        library = load_library(may_compile or required)
    except NoKernelsError as error:
        if required:
            raise UserError(f"{error} Or use --kernels numpy.") from error
        log.info("%s Using NumPy. Compiled kernels would train about 1.7 times as fast.", error)
        return on_numpy
    return CompiledDevice(library, on_numpy.precision) if library else on_numpy


def open_gpu(precision: str | None, index: int) -> Device:
    if find_spec("cupy") is None:
        raise NotSetUpError(f"A GPU needs CuPy, which is not installed. {INSTALL}")
    cupy = load("cupy", "CuPy")
    capability = compute_capability(cupy, index)
    if capability < FIRST_WITH_BF16 and precision in ("tf32", "bf16"):
        raise UserError(
            f"--precision {precision} needs a GPU of compute capability 8.0 or more, and this one "
            f"has {capability[0]}.{capability[1]}. Use --precision fp16 or fp32."
        )
    fastest = "bf16" if capability >= FIRST_WITH_BF16 else "fp32"
    cublas = load("nvmath.bindings.cublas", "nvmath-python")

    from scratchnmt.backend.cuda import CudaDevice

    try:
        device = CudaDevice(cupy, cublas, precision or fastest, index)
        # CUDA's libraries load on first use. Use the compiler now, so that a lack of it shows here.
        device.to_host(device.zeros((1,), "float32") + 1)
    except MemoryError as error:
        raise NoGpuError(
            f"GPU {index} has no free memory. Free some, or use --device cpu."
        ) from error
    except Exception as error:
        raise NoGpuError(
            f"GPU {index} could not be started ({summary(error)}). {INSTALL}"
        ) from error
    return device


def load(module: str, title: str) -> Any:
    try:
        return import_module(module)
    except Exception as error:
        raise NoGpuError(f"{title} failed to load ({summary(error)}). {INSTALL}") from error


def compute_capability(cupy: Any, index: int) -> tuple[int, int]:
    """The generation of a card, which must be there and be new enough."""
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise NotSetUpError(
            f"No usable GPU was found ({summary(error)}). Install or update NVIDIA's driver, so "
            "that nvidia-smi lists the card, or use --device cpu."
        ) from error
    if not 0 <= index < count:
        raise NoGpuError(f"There is no GPU number {index}: CUDA sees {count}, numbered from 0.")
    card = cupy.cuda.runtime.getDeviceProperties(index)
    if (card["major"], card["minor"]) < OLDEST_CARD:
        raise NoGpuError(
            f"The {card['name'].decode()} has compute capability {card['major']}.{card['minor']}, "
            "and 7.5 or more is needed. Use --device cpu."
        )
    return card["major"], card["minor"]
