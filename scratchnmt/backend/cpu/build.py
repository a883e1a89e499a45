"""Compiling the kernels for this processor, once, into a library in the user's cache."""

import ctypes
import hashlib
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from scratchnmt.backend import sources
from scratchnmt.cache import cache_folder
from scratchnmt.errors import UserError

log = logging.getLogger("scratchnmt")

HERE = Path(__file__).parent
GPU_ONLY = {"products.cu"}
COMPILERS = "g++", "clang++", "c++"
WINDOWS = "-static", "-Wa,-muse-unaligned-vector-move"  # MinGW does not align vectors on its stack
FLAGS = (
    *("-std=c++17", "-O3", "-shared", "-fvisibility=hidden", "-fno-strict-aliasing"),
    *("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast"),  # infinities and NaN are kept
    *(WINDOWS if sys.platform == "win32" else ("-fPIC", "-pthread")),
)
INSTRUCTIONS = {
    "AVX-512": ("AVX512_SKX", "-march=skylake-avx512", "-mprefer-vector-width=512"),
    "AVX2": ("AVX2", "-march=haswell", "-mtune=generic"),
    "NEON": ("ASIMD",),
}
"""For each set, best first: NumPy's name for it, and the compiler's flags."""

GET_A_COMPILER = {
    "darwin": "xcode-select --install",
    "win32": "install MinGW-w64, and put its g++ on the PATH",
}.get(sys.platform, "install g++")


class NoKernelsError(UserError):
    """The kernels could not be compiled."""


def instructions() -> tuple[str, tuple[str, ...]]:
    """The widest vector instructions that this processor has, with the flags that ask for them."""
    found = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    for title, (feature, *flags) in INSTRUCTIONS.items():
        if found.get(feature):
            return title, tuple(flags)
    return "plain instructions", ()


@cache
def source() -> str:
    """All kernels, and what runs them, as one text."""
    own = {path.name: path.read_text(encoding="utf-8") for path in HERE.glob("*.h")}
    kernels = {n: k.file for n, k in sources.declarations().items() if k.file not in GPU_ONLY}
    files = [sources.read(file) for file in sorted({*kernels.values()})]
    headers = dict.fromkeys(name for text in files for name in sources.INCLUDE.findall(text))
    return "\n".join(
        [
            own["pool.h"],
            "namespace kernels {",  # in which exp and tanh are ours, and not the C library's
            own["cpu.h"],
            *map(sources.read, headers),
            *(sources.INCLUDE.sub("", text) for text in files),
            *(own[name] for name in ("launch.h", "products.h", "arrays.h")),
            *(f"LAUNCHER({name})" for name in kernels),
            "}\n",
        ]
    )


def library_path() -> Path:
    """Its name says what it was made from and for, so machines can share one cache folder."""
    recipe = source(), FLAGS, instructions(), sys.platform, platform.machine(), platform.libc_ver()
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:24]
    return cache_folder() / "kernels" / f"{digest}{'.dll' if sys.platform == 'win32' else '.so'}"


def find_compiler() -> str | None:
    names = [os.environ["CXX"]] if os.environ.get("CXX") else COMPILERS
    return next(filter(None, map(shutil.which, names)), None)


def checksum(path: Path) -> bytes:
    """Loading a truncated library would crash the program, so its checksum is kept beside it."""
    return hashlib.sha256(path.read_bytes()).digest()


def load_library(may_compile: bool) -> ctypes.CDLL | None:
    """The cached library or, if it `may_compile`, a new one."""
    path = library_path()
    with suppress(OSError):  # it is missing, damaged, or was built against other system libraries
        if path.with_suffix(".sha256").read_bytes() == checksum(path):
            return ctypes.CDLL(str(path))
    return compile_into(path) if may_compile else None


def compile_into(path: Path) -> ctypes.CDLL:
    """Runs that do this at once each build their own, and the file is replaced whole."""
    if (compiler := find_compiler()) is None:
        raise NoKernelsError(f"No C++ compiler was found ({GET_A_COMPILER}).")
    log.info("Compiling kernels for this processor. This takes some seconds, once.")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    writable = path.parent.is_dir() and os.access(path.parent, os.W_OK)
    parent = path.parent if writable else None  # a library made elsewhere serves this run only
    try:
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            draft = Path(folder) / path.name
            command = [compiler, *FLAGS, *instructions()[1], "-xc++", "-", "-o", path.name]
            result = subprocess.run(
                command, input=source().encode(), capture_output=True, cwd=folder
            )
            if result.returncode:
                lines = result.stderr.decode(errors="replace").splitlines() or ["no message"]
                cause = next((line for line in lines if "error" in line), lines[0])
                raise NoKernelsError(f"{compiler} could not compile the kernels ({cause}).")
            digest = checksum(draft)
            with suppress(OSError):
                draft = draft.replace(path)
                path.with_suffix(".sha256").write_bytes(digest)
            return ctypes.CDLL(str(draft))
    except OSError as error:
        raise NoKernelsError(
            f"The kernels could not be built in {path.parent} ({error})."
        ) from error


def distrust_mark() -> Path:
    """A file that exists if the layers, as they are now, were found to differ from the kernels."""
    digest, package = hashlib.sha256(), HERE.parents[1]
    for pattern in "layers/*.py", "models/*.py", "training/optimizers.py":
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return library_path().with_suffix(f".differs-{digest.hexdigest()[:16]}")
