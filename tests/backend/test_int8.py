"""Products in int8: the kernels against the array code, and a whole search."""

import shutil
import subprocess

import numpy as np
import pytest

import scratchnmt
from scratchnmt.backend import fixed_weights, gemm, get_device
from scratchnmt.backend.cpu import build
from scratchnmt.backend.quantised import Quantised
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.errors import UserError
from scratchnmt.layers import Linear, Weights
from tests.runs import command, fluent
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


def tolerance(a):
    """What a row has left over is known only to its last bits, and so may round the other way."""
    return 1e-2 if (a == 40).any() else 1e-5


def factors():
    rng = np.random.default_rng(0)
    for n, k, m in (1, 1, 2), (5, 7, 3), (13, 130, 70), (200, 33, 129):
        a, w = rng.standard_normal((n, k), np.float32), rng.standard_normal((m, k), np.float32)
        a[0], w[0], w[1], a[-1] = 3, 2, -2, a[-1] * (n == 1)  # the largest sums, and a row of zeros
        yield a, w
    a, w = rng.standard_normal((150, 50), np.float32), rng.standard_normal((403, 50), np.float32)
    a[::3, 7] = a[::4, 7] = 40  # these rows go in twice
    yield a, w


@pytest.mark.parametrize("name", [*SETS, "plain instructions"])
def test_the_kernels_agree_with_the_array_code(name, monkeypatch):
    monkeypatch.setattr(build, "instructions", lambda: (name, tuple(SETS.get(name, ()))))
    for a, w in factors():
        found = product("compiled", a, w)
        np.testing.assert_allclose(found, product("numpy", a, w), rtol=1e-5, atol=tolerance(a))
        np.testing.assert_allclose(product("compiled", a.T.copy().T, w), found, rtol=1e-6)
        error = np.linalg.norm(found[:, 2:] - (a @ w.T)[:, 2:]) / np.linalg.norm(a @ w.T)
        assert error < 0.02 and (error > 1e-4 or len(a) < 13)


def test_one_large_element_does_not_blur_the_logits():
    rng = np.random.default_rng(0)
    a, w = rng.standard_normal((9, 64), np.float32), rng.standard_normal((600, 64), np.float32)
    a[:, 0], w[:, 0] = 200, 0
    assert np.linalg.norm(product("compiled", a, w) - a @ w.T) < 0.02 * np.linalg.norm(a @ w.T)


ONE_PRODUCT = """
#include <cstdio>
int main(int, char** words) {  // a and the panels come in, and the product goes out
  using namespace kernels;
  const int M = atoi(words[1]), K = atoi(words[2]), N = atoi(words[3]);
  std::vector<float> a(M * K), out(M * N);
  std::vector<int> panels(atoi(words[4]));
  fread(a.data(), 4, a.size(), stdin), fread(panels.data(), 4, panels.size(), stdin);
  struct { Operation head; Reals a; Ints b; Reals out; } call{
      {int8::run_multiply_int8, sizeof call}, {a.data(), {K, 1}, {M, K}}, {panels.data()},
      {out.data(), {N, 1}, {M, N}}};
  run_operations((char*)&call, sizeof call, 1);
  fwrite(out.data(), 4, out.size(), stdout);
}
"""
ARM = "aarch64-linux-gnu-g++", "qemu-aarch64"  # Debian: g++-aarch64-linux-gnu and qemu-user


@pytest.mark.skipif(not all(map(shutil.which, ARM)), reason="ARM cannot be emulated here.")
@pytest.mark.parametrize(
    ("name", "cpu"), [("NEON", "cortex-a53"), ("NEON with dot products", "max")]
)
def test_the_kernels_for_arm_agree_under_emulation(name, cpu, tmp_path):
    flags = [flag for flag in (*build.FLAGS, *build.INSTRUCTIONS[name][1:]) if flag != "-shared"]
    compiling = [ARM[0], *flags, "-static", "-pthread", "-xc++", "-", "-o", tmp_path / "product"]
    subprocess.run(compiling, input=(build.source() + ONE_PRODUCT).encode(), check=True)
    for a, w in factors():
        panels = Quantised.of(w).panels
        words = ARM[1], "-cpu", cpu, tmp_path / "product", *a.shape, len(w), panels.size
        found = subprocess.check_output([*map(str, words)], input=a.tobytes() + panels.tobytes())
        expected = product("numpy", a, w).ravel()
        np.testing.assert_allclose(
            np.frombuffer(found, np.float32), expected, rtol=1e-5, atol=tolerance(a)
        )


def test_a_packed_model_stays_in_eight_bits_until_its_weights_are_asked_for(tmp_path):
    file, lines = tmp_path / "model.zip", ["eins zwei drei", "fünf null"]
    command("pack", fluent(), "--int8", "--allow-rare-words", "-o", file)
    model = scratchnmt.load(file, device="cpu", kernels="compiled")
    array_code = scratchnmt.load(file, device="cpu", kernels="numpy")
    expected = array_code.translate(lines)
    assert model.translate(lines) == expected == ["one two three", "five zero"]
    assert model.score(lines, expected) == pytest.approx(
        array_code.score(lines, expected), abs=0.02
    )
    parameters = model.models[0].parameters()
    held = (vars(parameter)["value"] for parameter in parameters.values())
    assert {type(value) for value in held if len(value.shape) == 2} == {Quantised}

    table = parameters["output.projection.weight"].value
    floats = scratchnmt.load(file, device="cpu", precision="fp32").models[0].output.projection
    np.testing.assert_array_equal(table, floats.weight.value)
    one, five = (model.target.encode(word)[0] for word in ("one", "five"))
    table[[one, five]] = table[[five, one]]
    assert model.translate(lines)[0].startswith("five")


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
