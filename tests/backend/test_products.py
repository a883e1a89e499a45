"""Matrix products of any views, on both devices, and what each precision of a GPU computes."""

import itertools

import numpy as np
import pytest

VIEWS = [  # each makes a view of the shape (n, m) from a larger square array
    lambda x, n, m: x[:n, :m],
    lambda x, n, m: x[1 : m + 1, 2 : n + 2].T,
    lambda x, n, m: x[: 2 * n : 2, :m],
    lambda x, n, m: x[: 2 * n : 2, : 2 * m : 2],
    lambda x, n, m: x[:n, :m][::-1],
    lambda x, n, m: np.broadcast_to(x[0, :m], (n, m)),
]
SIZES = [(3, 5, 7), (1, 5, 7), (3, 1, 7), (3, 5, 1), (1, 1, 1), (2, 0, 3)]


def computed(device, function, *arrays):
    with device.active():
        return device.to_host(device.bind(function, *map(device.from_host, arrays))())


def product(device, a, b):
    return computed(device, np.matmul, a, b)


def every_product(x, y, z, sizes):
    """Of each two kinds of view, added to z, which the device does within the product."""
    results = []
    for (n, k, m), (left, right) in zip(itertools.cycle(sizes), itertools.product(VIEWS, VIEWS)):
        total = z.copy()
        total[1 : n + 1, 1 : m + 1] += left(x, n, k) @ right(y, k, m)
        results.append(total[: n + 2, : m + 2].ravel())
    return np.concatenate(results)


def test_a_product_takes_any_views(fusing):
    host = np.random.default_rng(0).standard_normal((3, 15, 15), np.float32)
    found = computed(fusing, lambda *arrays: every_product(*arrays, SIZES[:5]), *host)
    np.testing.assert_allclose(found, every_product(*host, SIZES[:5]), atol=1e-5)


@pytest.mark.parametrize("size", [(7, 300, 70), (200, 33, 130), (13, 600, 17), (2, 0, 3)])
def test_products_larger_than_a_tile_and_an_empty_one(fusing, size):
    (n, k, m), rng = size, np.random.default_rng(0)
    a, b = rng.standard_normal((n, k), np.float32), rng.standard_normal((k, m), np.float32)
    for function, x, y in (np.matmul, a, b), (lambda x, y: x.T @ y.T, a.T.copy(), b.T.copy()):
        np.testing.assert_allclose(computed(fusing, function, x, y), a @ b, atol=2e-4)


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("fp32", 0, 1e-6), ("tf32", 5e-5, 2e-3), ("fp16", 5e-5, 2e-3), ("bf16", 1e-3, 5e-3)],
)
def test_each_precision_has_its_own_error(open_gpu, precision, least, most):
    gpu, (a, b) = open_gpu(precision), np.random.default_rng(0).standard_normal((2, 256, 256))

    def error(dtype):
        found = product(gpu, a.astype(dtype), b.astype(dtype))
        return np.linalg.norm(found - a @ b) / np.linalg.norm(a @ b)

    assert least <= error(np.float32) < most
    assert error(np.float64) < 1e-14


def nearest(x, precision):
    """Eight or eleven significant bits, a tie going to the even neighbour."""
    if precision == "fp16":
        return x.astype(np.float16).astype(x.dtype)
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_both_inputs_are_rounded_to_the_nearest(open_gpu, precision):
    host = np.random.default_rng(0).standard_normal((3, 15, 15), np.float32)
    host[0, 1, :4] = 1 + np.array([1 / 256, 3 / 256, 1 / 2048, 3 / 2048])  # ties
    found = computed(open_gpu(precision), lambda *xs: every_product(*xs, SIZES[:1]), *host)
    expected = every_product(*nearest(host[:2], precision), host[2], SIZES[:1])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_fp16_overflows_to_infinity_and_keeps_subnormal_numbers(open_gpu):
    host = np.array([[65519], [65520], [2**-24], [2**-25]], np.float32)
    found = product(open_gpu("fp16"), host, np.ones((1, 2), np.float32))
    assert found[:, 0].tolist() == [65504, np.inf, 2**-24, 0]


def test_a_matrix_that_changes_is_packed_or_rounded_anew(open_gpu):
    def twice(x):
        first = x @ x
        x[0] *= 3
        return first + x @ x

    ones = np.ones((2, 2), np.float32)
    assert np.array_equal(computed(open_gpu("fp16"), twice, ones), twice(ones.copy()))
