"""Products in int8: the kernels against the array code, and a whole search."""

import numpy as np
import pytest

from scratchnmt.backend import fixed_weights, gemm, get_device
from scratchnmt.backend.cpu import build
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.errors import UserError
from scratchnmt.layers import Linear, Weights
from tests.tiny import SOURCES, tiny_model

pytestmark = pytest.mark.skipif(not build.find_compiler(), reason="There is no C++ compiler.")

FEATURES = np._core._multiarray_umath.__cpu_features__
SETS = {
    name: flags for name, (feature, *flags) in build.INSTRUCTIONS.items() if FEATURES.get(feature)
}
SETS.pop("AVX-512", None)  # which takes the path of AVX2


def product(kernels, a, w):
    with (device := get_device("cpu", "int8", kernels=kernels)).active(), fixed_weights():
        layer = Linear(*w.shape[::-1], bias=False)
        Weights(layer).load({"weight": w})
        return device.run(lambda a: gemm(a, layer.weight.value.T), a)


@pytest.mark.parametrize("name", [*SETS, "plain instructions"])
def test_the_kernels_agree_with_the_array_code(name, monkeypatch):
    monkeypatch.setattr(build, "instructions", lambda: (name, tuple(SETS.get(name, ()))))
    rng = np.random.default_rng(0)
    for n, k, m in (1, 1, 2), (5, 7, 3), (13, 130, 70), (200, 33, 129):
        a, w = rng.standard_normal((n, k), np.float32), rng.standard_normal((m, k), np.float32)
        a[0], w[0], w[1], a[-1] = 3, 2, -2, a[-1] * (n == 1)  # the largest sums, and a row of zeros
        found = product("compiled", a, w)
        np.testing.assert_allclose(found, product("numpy", a, w), rtol=1e-5, atol=1e-5)
        np.testing.assert_allclose(product("compiled", a.T.copy().T, w), found, rtol=1e-6)
        error = np.linalg.norm(found[:, 2:] - (a @ w.T)[:, 2:]) / np.linalg.norm(a @ w.T)
        assert error < 0.02 and (error > 1e-4 or n < 13)


def test_a_sentences_result_does_not_depend_on_its_batch():
    with get_device("cpu", "int8").active():
        search = BeamSearch([tiny_model("luong", dtype=np.float32)], 3, 1.0)
        together = [best for (best,) in search.run(SOURCES, [6] * 4)]
        alone = [search.run([source], [6])[0][0] for source in SOURCES]
    assert [h.ids for h in together] == [h.ids for h in alone]
    assert [h.score for h in together] == pytest.approx([h.score for h in alone], abs=1e-4)


def test_a_gpu_refuses_int8():
    with pytest.raises(UserError, match="int8 is for the CPU"):
        get_device("gpu", "int8")
