"""Compiling kernels for a GPU, and turning a program's words into launches."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scratchnmt.backend import sources
from scratchnmt.backend.device import Array
from scratchnmt.backend.fusion.program import Launch
from scratchnmt.backend.fusion.source import Source
from scratchnmt.backend.fusion.trace import c_type

OPTIONS = ("--std=c++17",)
PRELUDE = """typedef {real} real;
#define DEVICE __device__ inline
#define INFINITE __int_as_float(0x7f800000)
"""
WRAPPED = """KERNEL generated(Words<{count}> words) {{
  const long long* const p = words.at;
  const unsigned row = blockIdx.x;
{text}}}
"""
WARP = 32
FEW_ROWS = 512
"""With fewer rows a card is not full, so each row gets all the threads that it can use."""

Job = Callable[[Array], Callable[[], None]]
"""From a program's words, a function that makes one launch."""


def whole_warps(threads: int, most: int) -> int:
    return min(most, max(1, math.ceil(threads / WARP)) * WARP)


def threads_for(source: Source) -> int:
    """In each block. Where there are many rows, a thread takes about four columns or more."""
    if source.rows < FEW_ROWS:
        return whole_warps(max(map(math.prod, source.loops)), 1024)
    return whole_warps(max((shape[-1] for shape in source.loops if shape), default=1) // 4, 512)


class Kernels:
    """Each text is a module of its own, so that CuPy's cache serves all that an edit has spared."""

    def __init__(self, cupy: Any, fp16: bool) -> None:
        self.cupy, self.precision = cupy, "#define FP16\n" if fp16 else ""
        self.words = sources.with_words(sources.read("gpu.cuh"))
        self.modules: dict[tuple[str, str], Any] = {}

    def module(self, text: str, real: str = "float") -> Any:
        if (text, real) not in self.modules:
            code = f"{self.precision}{PRELUDE.format(real=real)}{self.words}\n{text}"
            self.modules[text, real] = self.cupy.RawModule(code=code, options=OPTIONS)
        return self.modules[text, real]

    def job(self, launch: Launch) -> Job:
        source, instruction, start, end = launch
        if source:
            module = self.module(WRAPPED.format(count=end - start, text=source.text))
            name, blocks, threads, sizes = (
                "generated",
                source.rows,
                threads_for(source),
                [end - start],
            )
        else:
            name, arguments = instruction.operator, instruction.arguments
            kernel = sources.declarations()[name]
            module = self.module(sources.read(kernel.file), c_type(kernel.real(arguments)))
            rows, columns = arguments[0].layout.shape[0], arguments[kernel.covered].layout.shape[-1]
            blocks = kernel.rows(arguments, WARP)
            threads = (
                whole_warps(WARP * (rows // 16), 1024)
                if kernel.by_strips
                else whole_warps(columns // 4, 512)
            )
            sizes = [1 if kind == "Number" else 7 for kind in kernel.kinds]
        bounds = list(itertools.pairwise(itertools.accumulate(sizes, initial=start)))

        def job(words: Array) -> Callable[[], None]:
            """CuPy passes a host array of one element by value."""
            packed = tuple(words[a:b].view((np.void, 8 * (b - a))) for a, b in bounds)
            return partial(module.get_function(name), (blocks,), (threads,), packed)

        return job
