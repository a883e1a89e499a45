"""Every kernel against the array code that it replaces."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import scratchnmt.decoding.choices
import scratchnmt.training.step  # noqa: F401  (these two hold the last fusable functions)
from scratchnmt.backend import FUSABLE
from scratchnmt.backend.cuda.grids import FLAT_BLOCKS
from scratchnmt.backend.cuda.launch import Kernels
from scratchnmt.backend.sources import FOLDER, OPTIONS, REALS, declarations, read, source
from tests.backend.cases import USED_UP, cases

FILES = sorted(path.name for path in FOLDER.glob("*.cu"))
TOLERANCE = {np.float32: 2e-5, np.float64: 1e-12}


@pytest.mark.parametrize("name", sorted(FUSABLE))
def test_a_fusable_function_has_a_kernel_with_its_arguments(name):
    function, kernel = FUSABLE[name], declarations()[name]
    assert kernel.file == Path(inspect.getfile(inspect.unwrap(function))).with_suffix(".cu").name
    if not hasattr(Kernels, name):
        assert list(kernel.parameters) == list(inspect.signature(function).parameters)


def test_every_kernel_has_a_grid():
    names = [re.findall(r"^KERNEL (\w+)", read(file), re.M) for file in FILES]
    assert sorted(declarations()) == sorted(name for found in names for name in found)
    assert all(kernel.covered in kernel.parameters for kernel in declarations().values())


@pytest.mark.parametrize("name", sorted(FUSABLE))
def test_a_kernel_cites_the_equations_of_its_twin(name):
    cited = re.findall(r"\(\d+\.\d+\)", inspect.getsource(FUSABLE[name]))
    text = source(declarations()[name].file, "float32")
    assert not {equation for equation in cited if equation not in text}


def test_no_kernel_adds_atomically():
    assert not any(re.search(r"atomic\w+\(", read(path.name)) for path in FOLDER.iterdir())


@pytest.mark.parametrize(
    ("architecture", "dtype", "defines"),
    [
        *((card, dtype, "") for card in ("sm_75", "sm_90") for dtype in REALS),
        ("sm_75", "float32", "#define FP16\n"),
    ],
)
def test_nvrtc_compiles_every_kernel(architecture, dtype, defines):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture={architecture}")]
    for file in FILES:
        _, program = nvrtc.nvrtcCreateProgram(
            (defines + source(file, dtype)).encode(), file.encode(), 0, [], []
        )
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        size = nvrtc.nvrtcGetCUBINSize(program)[1]
        nvrtc.nvrtcDestroyProgram(program)
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS and size, log.decode()
        assert b"warning" not in log, log.decode()


def framed(array):
    """A larger array with `array` at every other place, to show strides and stray writes."""
    frame = np.full([2 * size + 2 for size in array.shape], 77, array.dtype)
    inside = tuple(slice(1, 2 * size + 1, 2) for size in array.shape)
    frame[inside] = array
    return frame, inside


@pytest.mark.parametrize("wide", [False, True], ids=["narrow", "wide"])
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("name", sorted(FUSABLE))
def test_a_kernel_matches_its_twin(gpu, name, dtype, wide):
    for args in cases(dtype, wide)[name]:
        arrays = {i: arg for i, arg in enumerate(args) if isinstance(arg, np.ndarray)}
        frames = {i: framed(array) for i, array in arrays.items()}
        uploaded = {i: gpu.from_host(frame) for i, (frame, _) in frames.items()}
        views = {i: uploaded[i][inside] for i, (_, inside) in frames.items()}
        gpu.fused(FUSABLE[name])(*(views.get(i, arg) for i, arg in enumerate(args)))

        expected = {i: array.copy() for i, array in arrays.items()}
        FUSABLE[name](*(expected.get(i, arg) for i, arg in enumerate(args)))
        for i in arrays.keys() - USED_UP.get(name, set()):
            found, tolerance = gpu.to_host(uploaded[i]), TOLERANCE[dtype]
            np.testing.assert_allclose(
                found, framed(expected[i])[0], tolerance, tolerance, err_msg=f"argument {i}"
            )


def test_flat_kernels_cover_more_elements_than_there_are_threads(gpu):
    x = np.random.default_rng(0).standard_normal(FLAT_BLOCKS * 1024 + 77).astype(np.float32)
    on_device = gpu.from_host(x)
    gpu.fused(FUSABLE["flush_tiny"])(on_device, 1.0)
    np.testing.assert_array_equal(gpu.to_host(on_device), x * (np.abs(x) > 1))


def test_a_logit_that_is_not_a_number_reaches_the_loss_and_not_the_pieces(gpu):
    logits, ids = np.full((1, 9), np.nan, np.float32), gpu.from_host(np.array([4], np.int32))
    losses, pieces = gpu.zeros((1,), np.float32), gpu.zeros((1, 1), np.int32)
    z = gpu.from_host(logits)
    gpu.fused(FUSABLE["cross_entropy_forward"])(z, ids, 0.0, 0, z, losses)
    assert np.isnan(gpu.to_host(losses)).all()
    rules = ids, ids, ids[:0], gpu.zeros((1,), np.int32), ids, ids + 5, pieces[:, :0], 0
    gpu.fused(FUSABLE["top_k"])(gpu.from_host(logits), *rules, pieces, losses[None])
    assert gpu.to_host(pieces).item() in range(9)


def test_wrong_arguments_are_refused_before_the_launch(gpu):
    kernel = gpu.fused(FUSABLE["embedding_forward"])
    table, out = gpu.zeros((3, 2), np.float32), gpu.zeros((1, 2), np.float32)
    ids = gpu.zeros((1,), np.int32)
    for wrong in (gpu.zeros((1,), np.int64), np.zeros(1, np.int32)):
        with pytest.raises(TypeError, match="ids must be a device array of int32"):
            kernel(table, wrong, 1.0, out)
    with pytest.raises(TypeError, match="out must be a device array of float32"):
        kernel(table, ids, 1.0, gpu.zeros((1, 2), np.float64))
    with pytest.raises(TypeError, match="takes table, ids, scale, out"):
        kernel(table, ids, out=out)
    kernel(table, ids[:0], out=out[:0], scale=1)
