"""The 16-bit copies that kernels write: that products use them, and never a stale one."""

from collections import Counter

import numpy as np
import pytest

from scratchnmt.backend import current, fusable, gemm, make_key, operand
from scratchnmt.backend.cuda import CudaDevice
from scratchnmt.backend.cuda.launch import Kernels
from scratchnmt.checking.checks import tiny_config
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.layers import Weights
from scratchnmt.layers.embedding import embedding_forward
from scratchnmt.models import ARCHITECTURES
from scratchnmt.options import Options
from scratchnmt.text.batches import make_batch
from scratchnmt.training.step import make_step

SOURCES, TARGETS = [[4, 5, 3], [5]], [[4], [5, 3]]
EXTRAS = {"layer_norm": True, "dropout": 0.2, "embedding_dropout": 0.1, "encoder_dropout": 0.1}
FORMS = {
    f"{arch}-{number}": (kind, form)
    for arch, kind in ARCHITECTURES.items()
    for number, form in enumerate([*kind.CHECKS, kind.CHECKS[0] | EXTRAS])
}


def tiny_step(name):
    kind, form = FORMS[name]
    model = kind(tiny_config(kind, **{"embed_size": 8, "hidden_size": 8} | form))
    weights = Weights(model)
    weights.initialise(seed=0)
    return make_step(model, weights, Options())


@pytest.fixture
def launches(monkeypatch):
    counts, launch = Counter(), Kernels.launch

    def counted(self, name, /, *args, **kwargs):
        counts[name] += 1
        launch(self, name, *args, **kwargs)

    monkeypatch.setattr(Kernels, "launch", counted)
    return counts


@pytest.mark.parametrize("name", FORMS)
def test_copies_change_no_bit_of_training_or_search(emulated, name, monkeypatch):
    def run():
        gpu = emulated("bf16")
        with gpu.active():
            step = tiny_step(name)
            for number in range(1, 4):
                step.gradient(make_batch(SOURCES, TARGETS), make_key(1, number), 0.25)
                step.update(number, 0.01)
            found = BeamSearch([step.loss.model], 2).run(SOURCES, [3] * len(SOURCES))
            assert gpu.graphs
            return gpu.to_host(step.optimizer.weights.values).tolist(), found

    with_copies = run()
    monkeypatch.setattr(CudaDevice, "operand", CudaDevice.empty)
    monkeypatch.setattr(CudaDevice, "mirror", lambda self, weights: None)
    assert with_copies == run()


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_no_rounding_stands_in_a_time_loop(emulated, launches, arch):
    def roundings(length):
        with emulated("bf16").active():
            step = tiny_step(f"{arch}-0")
            launches.clear()
            step.gradient(make_batch([[4] * length] * 2, [[5] * length] * 2), make_key(1), 1.0)
        return launches["round_matrices"]

    assert roundings(3) == roundings(6) > 0


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_position_of_the_courses_model_costs_few_launches(emulated, precision):
    def cost(source, target):
        with emulated(precision).active():
            step = tiny_step("luong-0")
            for _ in range(2):
                step.gradient(make_batch([[4] * source] * 2, [[5] * target] * 2), make_key(1), 1.0)
        (recording,) = step.run_gradient.recordings.values()
        return recording.graph.nodes

    assert (cost(4, 3) - cost(3, 3), cost(3, 4) - cost(3, 3)) == (4, 10)


def by_kernel(x, ones, ids):
    embedding_forward(ones, ids, 2.0, x)


def by_product(x, ones, ids):
    gemm(ones[: len(x), :1], ones[:1], out=x)


def by_array_code(x, ones, ids):
    x[...] = 3


@fusable
def by_your_own_function(x, ones, ids):
    x[...] = 4


def by_a_function_of_ours_with_no_kernel(x, ones, ids):
    current().fused(by_array_code)(x, ones, ids=ids)


@pytest.mark.parametrize(
    ("writers", "recordable", "rows", "rounded"),
    [
        ([by_kernel, by_kernel], True, [2, 2], False),
        ([by_kernel, by_array_code], True, [2, 3], True),
        ([by_array_code, by_array_code], True, [3, 3], True),
        ([by_kernel, by_kernel, by_product], True, [1, 2], True),
        ([by_kernel, by_kernel, by_product, by_kernel, by_kernel], True, [2, 2], False),
        ([by_kernel, by_kernel, by_a_function_of_ours_with_no_kernel], True, [3, 2], True),
        ([by_kernel, by_kernel, by_array_code], False, [3, 2], True),
        ([by_kernel, by_kernel, by_your_own_function], False, [4, 2], True),
    ],
)
def test_a_product_reads_what_was_last_written(
    open_gpu, launches, writers, recordable, rows, rounded
):
    """The writers take turns at the two rows of an operand."""
    gpu = open_gpu("fp16")
    flat, ids = gpu.from_host(np.ones(64, np.float32)), gpu.zeros((1,), np.int32)
    ones, sums = flat.reshape(8, 8), gpu.zeros((2, 8), np.float32)
    gpu.mirror(flat)

    def function():
        x = operand(2, 8, like=ones)
        for turn, write in enumerate(writers):
            write(x[turn % 2][None], ones, ids)
        gemm(x, ones, out=sums)

    with gpu.active():
        run = gpu.graph(function, recordable)
        for _ in range(3):
            sums[...] = 0
            run()
            assert (gpu.to_host(sums)[:, 0] / 8).tolist() == rows
    assert bool(launches["round_matrices"]) == rounded
