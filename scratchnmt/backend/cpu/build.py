"""Compiling the kernels for this processor, once, into a library in the user's cache."""

import ctypes
import hashlib
import logging
import os
import platform
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from scratchnmt.backend import sources
from scratchnmt.backend.cpu.compilers import GET_ONE, find_compiler, flags_for, is_zig
from scratchnmt.cache import cache_folder
from scratchnmt.errors import UserError

log = logging.getLogger("scratchnmt")

HERE = Path(__file__).parent
ROUTINES = "launch.h", "products.h", "int8.h"
FLAGS = (
    *("-std=c++17", "-O3", "-shared", "-fvisibility=hidden", "-fno-strict-aliasing"),
    *("-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast"),  # infinities and NaN are kept
)
INSTRUCTIONS = {
    "AVX-512 with VNNI": ("AVX512_CLX", "-march=cascadelake", "-mprefer-vector-width=512"),
    "AVX-512": ("AVX512_SKX", "-march=skylake-avx512", "-mprefer-vector-width=512"),
    "AVX2": ("AVX2", "-march=haswell", "-mtune=generic"),
    "NEON with dot products": ("ASIMDDP", "-march=armv8.2-a+dotprod"),
    "NEON": ("ASIMD",),
}
"""For each set, best first: NumPy's name for it, and the compiler's flags."""

MACHINE = sys.platform, platform.machine(), platform.libc_ver()
VISIBLE = (
    "__declspec(dllexport)" if sys.platform == "win32" else '__attribute__((visibility("default")))'
)
EXPORT = f'#define EXPORT extern "C" {VISIBLE}'


class NoKernelsError(UserError):
    """The kernels could not be compiled."""


def instructions() -> tuple[str, tuple[str, ...]]:
    """The widest vector instructions that this processor has, with the flags that ask for them."""
    found = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    for title, (feature, *flags) in INSTRUCTIONS.items():
        if found.get(feature):
            return title, tuple(flags)
    return "plain instructions", ()


def read(name: str) -> str:
    return (HERE / name).read_text(encoding="utf-8")


@cache
def prelude() -> str:
    """What every kernel is written with. It opens a namespace in which exp and tanh are ours."""
    own = "typedef float real;\n#define DEVICE inline __attribute__((always_inline))\n"
    own += "#define INFINITE __builtin_inff()\n"
    return f"namespace kernels {{\n{own}{sources.with_words(read('cpu.h'))}"


@cache
def source() -> str:
    """The library that is always needed: the threads, the products and the hand-written kernels."""
    kernels = sources.declarations()
    files = map(sources.read, sorted({kernel.file for kernel in kernels.values()}))
    launchers = (f"LAUNCHER({name})" for name in kernels)
    parts = EXPORT, read("pool.h"), prelude(), *files, *map(read, ROUTINES)
    return "\n".join([*parts, *launchers, "}\n"])


def path_for(text: str) -> Path:
    """Its name says what it was made from and for, so machines can share one cache folder."""
    digest = hashlib.sha256(repr((text, FLAGS, instructions(), MACHINE)).encode()).hexdigest()[:24]
    return cache_folder() / "kernels" / f"{digest}{'.dll' if sys.platform == 'win32' else '.so'}"


def library_path() -> Path:
    return path_for(source())


def checksum(path: Path) -> bytes:
    """Loading a truncated library would crash the program, so its checksum is kept beside it."""
    return hashlib.sha256(path.read_bytes()).digest()


def load(path: Path) -> ctypes.CDLL | None:
    with suppress(OSError):  # it is missing, damaged, or was built against other system libraries
        if path.with_suffix(".sha256").read_bytes() == checksum(path):
            return ctypes.CDLL(str(path))
    return None


def load_library(may_compile: bool) -> ctypes.CDLL | None:
    """The cached library or, if it `may_compile`, a new one.

    A cached one is of no use without a compiler, since a model's kernels are made as it needs them.
    """
    compiler = find_compiler()
    if (library := compiler and load(library_path())) or not may_compile:
        return library or None
    if compiler:
        wait = "a minute or two" if is_zig(compiler) else "some seconds"  # it builds libc++ first
        log.info(f"Compiling kernels for this processor. This takes {wait}, once.")
    return compiled(source())


def compiled(text: str, *flags: str) -> ctypes.CDLL:
    """Runs that do this at once each build their own, and the file is replaced whole."""
    if (compiler := find_compiler()) is None:
        raise NoKernelsError(f"No C++ compiler was found ({GET_ONE}).")
    path = path_for(text)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    writable = path.parent.is_dir() and os.access(path.parent, os.W_OK)
    parent = path.parent if writable else None  # a library made elsewhere serves this run only
    try:
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            draft = Path(folder) / path.name
            command = [*compiler, *FLAGS, *flags_for(compiler, instructions()[1])]
            command += [*flags, "-xc++", "-", "-o", path.name]
            result = subprocess.run(command, input=text.encode(), capture_output=True, cwd=folder)
            if result.returncode:
                lines = result.stderr.decode(errors="replace").splitlines() or ["no message"]
                cause = next((line for line in lines if "error" in line), lines[0])
                raise NoKernelsError(f"{compiler[0]} could not compile the kernels ({cause}).")
            digest = checksum(draft)
            with suppress(OSError):
                draft = draft.replace(path)
                path.with_suffix(".sha256").write_bytes(digest)
            return ctypes.CDLL(str(draft))
    except OSError as error:
        raise NoKernelsError(
            f"The kernels could not be built in {path.parent} ({error})."
        ) from error
