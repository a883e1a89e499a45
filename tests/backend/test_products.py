"""Matrix products: how views are described to cuBLAS, and what each precision computes."""

import gc
import itertools

import numpy as np
import pytest

from scratchnmt.backend.cuda.layout import column_major, describe

VIEWS = {  # each makes a view of the shape (..., n, m) from a larger square array
    "rows": lambda x, n, m: x[..., :n, :m].copy(),
    "columns": lambda x, n, m: x[..., :m, :n].copy().swapaxes(-1, -2),
    "slice": lambda x, n, m: x[..., 1 : n + 1, 2 : m + 2],
    "transposed slice": lambda x, n, m: x[..., 1 : m + 1, 2 : n + 2].swapaxes(-1, -2),
    "every other row": lambda x, n, m: x[..., : 2 * n : 2, :m],
    "inner stack": lambda x, n, m: x[..., :n, :m].swapaxes(0, -2).copy().swapaxes(0, -2),
}
SCATTERED = {
    "every other column": lambda x, n, m: x[..., : 2 * n : 2, : 2 * m : 2],
    "backwards": lambda x, n, m: x[..., :n, :m][::-1],
}
SIZES = [(3, 5, 7), (1, 5, 7), (3, 1, 7), (3, 5, 1), (1, 1, 1)]


def squares(stack, dtype=np.float64):
    return np.random.default_rng(0).standard_normal((3, *stack, 15, 15)).astype(dtype)


def as_cublas_reads(x, layout, count, rows, columns):
    """op(X) for each matrix: element (i, j) of a column-major matrix lies at i + j * leading."""
    which, i, j = np.indices((count, rows, columns))
    if layout.flipped:
        i, j = j, i
    assert layout.leading > i.max()
    places = which * layout.stride + i + j * layout.leading
    return np.lib.stride_tricks.as_strided(x, (places.max() + 1,), (x.itemsize,))[places]


@pytest.mark.parametrize("stack", [(), (1,), (4,)])
@pytest.mark.parametrize(("n", "k", "m"), SIZES)
def test_the_column_major_call_computes_the_row_major_product(stack, n, k, m):
    x, y, z = squares(stack)
    for left, right in itertools.product(VIEWS.values(), repeat=2):
        a, b, out = left(x, n, k), right(y, k, m), VIEWS["slice"](z, n, m)
        out[...] = a @ b
        call = column_major(a, b, out)
        first = as_cublas_reads(b, call.b, call.batch, call.m, call.k)
        second = as_cublas_reads(a, call.a, call.batch, call.k, call.n)
        result = as_cublas_reads(out, call.out, call.batch, call.m, call.n)
        np.testing.assert_allclose(first @ second, result, atol=1e-13)


def test_what_cublas_cannot_address_is_not_described():
    x = np.zeros((2, 15, 15))
    assert all(describe(view(x, 3, 5)) is None for view in SCATTERED.values())
    assert describe(np.broadcast_to(x[0, 0], (4, 15))) is None
    with pytest.raises(ValueError, match="cannot address"):
        column_major(x, x, x.swapaxes(1, 2))
    with pytest.raises(ValueError, match="Cannot multiply"):
        column_major(x, x[:, :4], x)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("stack", [(), (4,)])
def test_gemm_takes_any_view(gpu, stack, accumulate):
    views, host = [*VIEWS.values(), *SCATTERED.values()], squares(stack)
    for (n, k, m), left, result in zip(itertools.cycle(SIZES), views * 8, np.repeat(views, 8)):
        x, y, z = gpu.from_host(host)
        out = result(z, n, m)
        gpu.gemm(left(x, n, k), result(y, k, m), out, accumulate)
        expected = left(host[0], n, k) @ result(host[1], k, m) + accumulate * result(host[2], n, m)
        np.testing.assert_allclose(gpu.to_host(out), expected, atol=1e-13)


def test_an_empty_sum_is_zero(gpu):
    a, out = gpu.zeros((2, 0), np.float32), gpu.from_host(np.ones((2, 2), np.float32))
    gpu.gemm(a, a.T, out, True)
    assert (gpu.to_host(out) == 1).all()
    gpu.gemm(a, a.T, out, False)
    assert (gpu.to_host(out) == 0).all()


def test_mixed_types_are_refused(gpu):
    single, double = gpu.zeros((2, 2), np.float32), gpu.zeros((2, 2), np.float64)
    with pytest.raises(TypeError, match="float32 by float64"):
        gpu.gemm(single, double, single, False)


def product(gpu, a, b):
    out = gpu.empty((*a.shape[:-1], b.shape[-1]), a.dtype)
    gpu.gemm(a, b, out, False)
    return gpu.to_host(out)


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("fp32", 0, 1e-6), ("tf32", 5e-5, 2e-3), ("fp16", 5e-5, 2e-3), ("bf16", 1e-3, 5e-3)],
)
def test_each_precision_has_its_own_error(open_gpu, precision, least, most):
    gpu, (a, b) = open_gpu(precision), np.random.default_rng(0).standard_normal((2, 256, 256))

    def error(dtype):
        found = product(gpu, *gpu.from_host(np.array([a, b], dtype)))
        return np.linalg.norm(found - a @ b) / np.linalg.norm(a @ b)

    assert least <= error(np.float32) < most
    assert error(np.float64) < 1e-14


def nearest(x, precision):
    """Eight or eleven significant bits, a tie going to the even neighbour."""
    if precision == "fp16":
        return x.astype(np.float16).astype(x.dtype)
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("stack", [(), (2,)])
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_both_inputs_are_rounded_to_the_nearest(open_gpu, precision, stack, mirrored):
    gpu, host = open_gpu(precision), squares(stack, np.float32)
    host[0, ..., 1, 2:6] = 1 + np.array([1 / 256, 3 / 256, 1 / 2048, 3 / 2048])  # ties
    flat = gpu.from_host(host.ravel())
    if mirrored:
        gpu.mirror(flat)
    (x, y, _), rounded = flat.reshape(host.shape), nearest(host, precision)
    views = itertools.product(VIEWS.values(), repeat=2)
    for (n, k, m), (left, right) in zip(itertools.cycle(SIZES[:1] + SIZES[:4]), views):
        expected = left(rounded[0], n, k) @ right(rounded[1], k, m)
        found = product(gpu, left(x, n, k), right(y, k, m))
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_one_matrix_can_stand_for_a_whole_stack(open_gpu, precision):
    gpu, host = open_gpu(precision), squares((3,), np.float32).round()
    x, y, _ = gpu.from_host(host)
    found = product(gpu, np.broadcast_to(x[:1], x.shape), y)
    assert np.array_equal(found, host[0, 0] @ host[1])


def test_fp16_overflows_to_infinity_and_keeps_subnormal_numbers(open_gpu):
    gpu, host = open_gpu("fp16"), np.array([[65519], [65520], [2**-24], [2**-25]], np.float32)
    found = product(gpu, gpu.from_host(host), gpu.from_host(np.ones((1, 1), np.float32)))
    assert found.ravel().tolist() == [65504, np.inf, 2**-24, 0]


def test_the_copy_of_weights_is_renewed_on_request_and_goes_with_them(open_gpu):
    gpu = open_gpu("fp16")
    flat = gpu.from_host(np.ones(4, np.float32))
    matrix = flat.reshape(2, 2)
    gpu.mirror(flat)
    flat *= 3
    assert (product(gpu, matrix, matrix) == 2).all()
    gpu.mirror(flat)
    del flat
    assert (product(gpu, matrix, matrix) == 18).all() and gpu.copies.by_start
    del matrix
    gc.collect()
    assert not gpu.copies.by_start
