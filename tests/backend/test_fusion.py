"""Traced array code computes what NumPy computes, on both devices."""

import numpy as np
import pytest

from scratchnmt.backend import random_bits
from scratchnmt.backend.fusion.program import build
from scratchnmt.backend.trees import leaves


def in_place(x, y, ids):
    x = x.copy()
    x[1:] = x[:-1]  # the two overlap
    x[:, 0] += y[0, 0]
    before = x * 1
    x[ids[0, 0], :, ::2] = 7
    x[x > 1] = -1
    x *= x.swapaxes(0, 1).sum(axis=0, keepdims=True).swapaxes(0, 1)
    np.put_along_axis(x, ids[:, :, None], before[:, :, :1], axis=2)
    return x, before


def added_rows(x, y, ids):
    table = np.zeros_like(y)
    np.add.at(table, ids, x)
    return table


def not_finite(x, y, ids):
    x = np.where(ids[:, :, None] == 0, np.nan, np.where(ids[:, :, None] == 1, -np.inf, x))
    return np.maximum(x, 0), np.minimum(0, x), np.exp(x), np.tanh(x), np.isfinite(x), x.sum(axis=2)


FORMULAS = [  # of x (3, 4, n), y (4, n) and ids (3, 4) from 0 to 2
    lambda x, y, ids: ((x * 2 + y) / (x**2 + 1) - np.tanh(-x), np.abs(x) ** 0.5, 2.0**x, x**3),
    lambda x, y, ids: (np.log(np.exp(x).sum(axis=2)), x.max(axis=1), x.min(), x.var(axis=(0, 2))),
    lambda x, y, ids: (y.sum(axis=0), x.mean(axis=0), (x > 0).sum(axis=2), ids.max(axis=1)),
    lambda x, y, ids: ((ids - 1) // 2, (ids - 1) % 2, ids / 2, ~(ids > 0) & (ids < 2), ids * 0.5),
    lambda x, y, ids: (x.T.reshape(-1, 6), x[::-1, None, 1:, ..., -2].ravel(), np.flip(y, 1)),
    lambda x, y, ids: (np.concatenate([x, y[None]]), np.stack(np.split(y, 2), axis=-1)),
    lambda x, y, ids: (np.repeat(y, 2, axis=0), np.pad(y, ((1, 0), (0, 2))), np.moveaxis(x, 0, 2)),
    lambda x, y, ids: (y[ids], x[ids, np.arange(4)], x[ids[0], :, ids[1]], x[1, -ids], y[[2, 0]]),
    lambda x, y, ids: (x.take(ids[0], axis=1), np.take_along_axis(x, ids[:, :, None], axis=2)),
    lambda x, y, ids: (x @ y.T, x @ x.mT, x @ y[0], y[:, 0] @ x, x.mT @ x, np.outer(y[0], y[1])),
    lambda x, y, ids: (np.cumsum(x, axis=1) * 2, np.argmax(x, axis=2), np.arctan(x) + 1),
    lambda x, y, ids: (np.logaddexp(x, y), x.clip(-1, 1), np.linalg.norm(x), np.sign(x), x, y[1]),
    lambda x, y, ids: random_bits(ids[0].astype(np.uint32), 5, x.shape),
    in_place,
    added_rows,
    not_finite,
]


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((3, 4, n), np.float32), rng.standard_normal((4, n), np.float32)
    return x, y, rng.integers(0, 3, (3, 4), np.int32)


def assert_follows_numpy(device, function, *draws):
    """One program serves every draw."""
    with device.active(), np.errstate(all="ignore"):
        arrays = [device.from_host(x.copy()) for x in draws[0]]
        program = device.bind(function, *arrays)
        assert program, device.untraced
        for host in draws:
            for array, x in zip(arrays, host):
                array[...] = device.from_host(x)
            expected = leaves(function(*host))
            found = [device.to_host(x) for x in leaves(program())]
            for k, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
                assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), k
                np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4, err_msg=f"result {k}")


@pytest.mark.parametrize("n", [6, 150])
def test_formulas(fusing, n):
    def every_formula(*arrays):
        results = [formula(*arrays) for formula in FORMULAS]
        return [np.asarray(x) if np.isscalar(x) else x for r in results for x in leaves_of(r)]

    def leaves_of(result):
        return result if isinstance(result, tuple) else [result]

    assert_follows_numpy(fusing, every_formula, draw(n), draw(n, seed=1))


def random_program(seed):
    """Views, reductions and writes in place, on square arrays, where a wrong order would show."""

    def function(x):
        rng, arrays = np.random.default_rng(seed), [x * 1, x + 1]
        views = [
            lambda a: a,
            lambda a: a,
            lambda a: a.swapaxes(0, 1),
            lambda a: a.swapaxes(1, 2),
            lambda a: a[::-1],
            lambda a: a[:, :1],
            lambda a: a[1],
            lambda a: a.sum(axis=2, keepdims=True) / 4,
            lambda a: a.max(axis=1, keepdims=True),
            lambda a: a[:, :, 0] @ x[0] / 4,
        ]
        for _ in range(12):
            a, b = (arrays[k] for k in rng.integers(len(arrays), size=2))
            whole, other = views[rng.integers(5)](a), views[rng.integers(len(views))](b)
            match rng.integers(4):
                case 0:
                    whole -= other
                case 1:
                    whole[:, 1:3] = np.broadcast_to(other, x.shape)[:, 2:]
                case 2:
                    arrays.append(np.concatenate([whole[..., :2], b[..., 2:]], axis=2))
                case _:
                    arrays.append(np.tanh(whole * other))
        return arrays[-3:]

    return function


def test_random_programs(fusing, seeds=range(4)):
    x = np.random.default_rng(0).standard_normal((4, 4, 4), np.float32)
    assert_follows_numpy(fusing, lambda x: [random_program(seed)(x) for seed in seeds], [x])


def test_a_long_array_is_cut_into_rows(fusing):
    x = np.random.default_rng(0).standard_normal(64 * 101, np.float32)
    assert_follows_numpy(fusing, lambda x: [x / np.linalg.norm(x), x[1:] * x.max()], [x])


def test_exp_and_tanh_are_right_to_a_few_roundings(fusing):
    x = np.concatenate([np.linspace(-80, 12, 2001), np.geomspace(1e-30, 1, 999)], dtype=np.float32)
    with fusing.active():
        found = fusing.run(lambda x: (np.exp(x), np.tanh(x)), fusing.from_host(x))
        for ours, function in zip(found, [np.exp, np.tanh]):
            np.testing.assert_allclose(fusing.to_host(ours), function(x.astype(float)), rtol=4e-7)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x if x[0] > 0 else -x, "needs the values"),
        (lambda x: print(x), "needs the values"),
        (lambda x: x[x > 0], "indexes by a mask"),
        (lambda x: np.unique(x), "calls np.unique"),
        (lambda x: np.add(x, 1, out=np.zeros(2)), "without like="),
    ],
)
def test_what_cannot_be_traced_has_no_program_and_a_reason(fusing, function, reason):
    assert fusing.bind(function, fusing.from_host(np.ones(2, np.float32))) is None
    assert reason in fusing.untraced["<lambda>"] and "test_fusion.py" in fusing.untraced["<lambda>"]


def test_a_softmax_between_two_stacked_products_is_one_kernel(fusing, monkeypatch):
    def attend(x, y, ids):
        weights = np.exp((scores := x @ x.mT) - scores.max(axis=2, keepdims=True))
        return (weights / weights.sum(axis=2, keepdims=True)) @ x

    built, place = [], "scratchnmt.backend.fusion.device.build"
    monkeypatch.setattr(place, lambda trace: built.append(build(trace)) or built[-1])
    assert_follows_numpy(fusing, attend, draw(6))
    assert len(built[0].launches) == 1
