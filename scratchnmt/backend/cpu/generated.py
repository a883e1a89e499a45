"""Compiling generated kernels for the CPU. Each is compiled once, and found again by its text."""

import ctypes
import logging
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

from scratchnmt.backend.cpu import build

log = logging.getLogger("scratchnmt")

WRAPPED = """
EXPORT __attribute__((flatten)) void {name}(long long* p, char* scratch, int first, int last) {{
for (int row = first; row < last; row++) {{
{text}}}
}}"""
UNOPTIMISED = "  // not optimised\n"
"""A kernel that begins so compiles ten times as fast, and runs thirty times as slowly."""
FEWEST = 4  # kernels that are worth a compiler of their own

_addresses: dict[str, int] = {}
_libraries: dict[Path, ctypes.CDLL | None] = {}
_compiling = Lock()


def _unlock() -> None:
    """The child of a fork lacks the thread that was compiling."""
    global _compiling
    _compiling = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock)


@cache
def prelude_name() -> str:
    return build.path_for(build.prelude() + WRAPPED).stem


def note_of(text: str) -> Path:
    """A file with the name of the library that holds a kernel. Its own name is the kernel's."""
    path = build.path_for(prelude_name() + text)
    return path.with_name(f"kernel_{path.stem}")


def take(text: str, library: ctypes.CDLL) -> None:
    _addresses[text] = ctypes.cast(library[note_of(text).name], ctypes.c_void_p).value or 0


def look_up(text: str) -> bool:
    with suppress(OSError, ValueError, AttributeError):  # the note is missing, or half written
        note = note_of(text)
        if (path := note.with_name(note.read_text("ascii"))) not in _libraries:
            _libraries[path] = build.load(path)
        if library := _libraries[path]:
            take(text, library)
    return text in _addresses


def compile_together(texts: list[str]) -> None:
    kernels = (WRAPPED.format(name=note_of(text).name, text=text) for text in texts)
    source = "\n".join([build.EXPORT, build.prelude(), *kernels, "}\n"])
    path = build.path_for(source)
    flags = ["-O0"] if texts[0].startswith(UNOPTIMISED) else []
    library = _libraries[path] = build.compiled(source, *flags)
    for text in texts:
        take(text, library)
        with suppress(OSError):  # it is then compiled again next time
            note_of(text).write_text(path.name, "ascii")


def addresses(texts: Iterable[str], threads: int) -> dict[str, int]:
    """Where the code of each kernel is, for at least these."""
    if wanted := [text for text in dict.fromkeys(texts) if text not in _addresses]:
        with _compiling, ThreadPoolExecutor(threads) as compilers:
            missing = [text for text in wanted if text not in _addresses and not look_up(text)]
            count = min(threads, -(-len(missing) // FEWEST))
            log.debug("Compiling %d kernels.", len(missing))
            list(compilers.map(compile_together, [missing[k::count] for k in range(count)]))
    return _addresses
