"""Compiling CUDA source with g++, and launching its kernels."""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.backend.emulator import streams

FLAGS = ["-O0", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none"]
ENTRY = """
extern "C" int launch_{0}_{1}(unsigned* grid, void** arguments, unsigned* sizes, unsigned count) {{
  return emulation::launch({0}, grid, arguments, sizes, count);
}}"""
ERRORS = {
    1: "threads that must wait for each other went different ways",
    2: "the arguments do not fit the kernel's parameters",
}


waiting = []  # code that has not been compiled yet; one call of g++ takes all of it
libraries = {}


def build(code):
    """The library that holds this code, and the number that its entries end with."""
    if code not in libraries:
        codes = list(dict.fromkeys(each for each in waiting if each not in libraries))
        waiting.clear()
        parts = [Path(__file__).with_name("threads.h").read_text()]
        for number, each in enumerate(codes):
            names = re.findall(r"^KERNEL (\w+)", each, re.M)
            entries = "".join(ENTRY.format(name, number) for name in names)
            own = each.replace('extern "C" ', "")
            parts.append(f"namespace cuda::m{number} {{\n#undef FP16\n{own}\n{entries}\n}}")
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/kernels.so"
            command = ["g++", *FLAGS, "-fno-gnu-unique", "-std=c++17", "-xc++", "-", "-o", path]
            result = subprocess.run(command, input="\n".join(parts), text=True, capture_output=True)
            assert result.returncode == 0, result.stderr[:3000]
            library = ctypes.CDLL(path)
        libraries.update({each: (library, number) for number, each in enumerate(codes)})
    return libraries[code]


class RawModule:
    def __init__(self, code, options):
        assert options == ("--std=c++17",)
        self.code = code
        waiting.append(code)

    def get_function(self, name):
        library, number = build(self.code)
        entry = getattr(library, f"launch_{name}_{number}")

        def kernel(blocks, threads, args):
            x, y = (*blocks, 1)[:2]
            assert 0 < x < 2**31 and 0 < y < 2**16 and threads[0] in range(32, 1025, 32)
            assert all(isinstance(arg, np.ndarray | np.generic) and arg.size == 1 for arg in args)
            values = [ctypes.create_string_buffer(arg.tobytes(), arg.nbytes) for arg in args]
            grid = (ctypes.c_uint * 3)(x, y, threads[0])
            sizes = (ctypes.c_uint * len(args))(*(arg.nbytes for arg in args))

            def work():
                pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
                if status := entry(grid, pointers, sizes, len(values)):
                    raise RuntimeError(f"{name}: {ERRORS[status]}")

            streams.submit(work)

        return kernel
