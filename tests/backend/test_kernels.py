"""The hand-written kernels against the functions that they mirror, and what NVRTC makes of all."""

import re

import numpy as np
import pytest

from scratchnmt.backend.fusion.mirrored import digest
from scratchnmt.backend.sources import FOLDER, declarations, read
from scratchnmt.decoding import choices
from tests.backend.emulator import compiler
from tests.backend.test_steps import TINY, trajectory


def ints(*values):
    return np.array(values, np.int32)


def cases(V, K):
    """Lists of arguments, by function."""
    rng = np.random.default_rng(0)

    def top(logits, banned, reserved, ngram, k):
        owed = ints(0, 0, 2, 1) * (len(reserved) > 0)
        counts = ints(1, 1, 1, 0), banned, reserved, owed, ints(4, 4, 4, 4), ints(9, 4, 5, 9)
        paths, results = np.tile(ints(5, 6, 8, 5, 0), (4, 1)), np.zeros((4, k), np.int32)
        return [logits.astype(np.float32), *counts, paths, ngram, results, np.float32(results)]

    def beams(K, k):
        """Three sentences: one with every slot live, one with few, and one that has finished."""
        candidates = rng.permuted(np.tile(np.arange(2, 2 + k, dtype=np.int32), (3, K, 1)), axis=2)
        log_p = -np.sort(rng.integers(1, 6, (3, K, k)), axis=2).astype(np.float32)  # with ties
        log_p[1, :, 1:] = -np.inf
        live = np.int32(np.arange(K) < ints(K, 2, 0)[:, None])
        pieces, owed, parents = rng.integers(0, 4, (3, 3, K), np.int32)
        totals, room = -rng.integers(0, 3, (3, K)) * 1.0, ints([K], [K - 1], [0]).repeat(K, 1)
        slots = pieces, totals, live, owed, np.full((3, K), 6, np.int32), room, parents
        return [candidates, log_p, ints(3, 4), *slots, np.zeros((4, 3, K, 3))]

    spoilt = rng.standard_normal((4, V))
    spoilt[:3, 1] = np.nan, np.inf, -np.inf
    return {
        "extend_beams": [beams(4, 4), beams(K, 3)],
        "top_k": [
            top(rng.standard_normal((4, V)), ints(0, 1, 3), ints(), 0, 11),
            top(rng.standard_normal((4, V)), ints(0, 1, 4), ints(4, 7), 2, 11),
            top(rng.integers(-3, 3, (4, V)), ints(), ints(), 1, 5),
            top(spoilt, ints(0), ints(), 0, 3),
        ],
    }


MIRRORED = [name for name, kernel in declarations().items() if kernel.mirrors]


@pytest.mark.parametrize("name", MIRRORED)
def test_a_kernel_is_tied_to_the_source_that_it_mirrors(name):
    """If this fails, make your edit in the kernel too, and put the new digest after MIRRORS."""
    assert declarations()[name].mirrors == digest(getattr(choices, name).__wrapped__)


@pytest.mark.parametrize("sizes", [(11, 5), (2103, 37)], ids=["narrow", "wide"])
@pytest.mark.parametrize("name", MIRRORED)
def test_a_kernel_does_what_its_function_does(fusing, name, sizes):
    function = getattr(choices, name)
    for args in cases(*sizes)[name]:
        with fusing.active():
            own = [fusing.from_host(x.copy()) if np.ndim(x) else x for x in args]
            fusing.bind(function, *own)()
            found = [fusing.to_host(x) if hasattr(x, "shape") else x for x in own]
        with np.errstate(all="ignore"):
            function.__wrapped__(*args)
        for k in range(1, len(args)):  # top_k uses up its first argument
            np.testing.assert_allclose(found[k], args[k], 2e-5, 2e-5, err_msg=f"argument {k}")


def test_no_kernel_adds_atomically():
    assert not any(re.search(r"atomic\w+\(", read(path.name)) for path in FOLDER.iterdir())


def test_nvrtc_compiles_the_kernels_of_a_step_for_the_oldest_card(emulated, monkeypatch):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    codes, module = [], compiler.RawModule.__init__
    monkeypatch.setattr(
        compiler.RawModule,
        "__init__",
        lambda self, code, options: codes.append(code) or module(self, code, options),
    )
    trajectory(emulated("fp16"), "transformer", TINY, 1, dropout=0.1)
    options = [b"--std=c++17", b"--gpu-architecture=sm_75"]
    for code in codes:
        _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernel.cu", 0, [], [])
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        nvrtc.nvrtcDestroyProgram(program)
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    assert len(codes) > 10
