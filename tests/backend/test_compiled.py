"""The CPU's compiled kernels, products and recordings, against the array code on NumPy."""

import copy
import itertools
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scratchnmt.decoding.choices
import scratchnmt.training.step  # noqa: F401  (these two hold the last fusable functions)
from scratchnmt.backend import CPU, FUSABLE, gemm, get_device, make_key, only_rows
from scratchnmt.backend.cores import blas
from scratchnmt.backend.cpu.arrays import NotRecordableError
from scratchnmt.backend.cpu.build import find_compiler
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.layers import Embedding, Weights
from scratchnmt.models import Loss, RDropLoss
from scratchnmt.text.batches import make_batch
from scratchnmt.training.optimizers import Adam
from scratchnmt.training.step import Step
from tests.backend.cases import USED_UP, cases
from tests.tiny import FORMS, SOURCES, TARGETS, tiny_model

pytestmark = pytest.mark.skipif(not find_compiler(), reason="There is no C++ compiler.")


@pytest.fixture
def device():
    compiled = get_device("cpu", kernels="compiled")
    with blas().limit(limits=3), compiled.active():
        yield compiled


def framed(array):
    """The array inside a larger one, to show strides and stray writes."""
    frame = np.full([size + 2 for size in array.shape], 77, array.dtype)
    inside = tuple(slice(1, size + 1) for size in array.shape)
    frame[inside] = array
    return frame, inside


def assert_matches_its_twin(device, name, args, monkeypatch):
    arrays = {i: arg for i, arg in enumerate(args) if isinstance(arg, np.ndarray)}
    frames = {i: framed(array) for i, array in arrays.items()}
    views = {i: device.from_host(frame)[inside] for i, (frame, inside) in frames.items()}
    with monkeypatch.context() as patched:
        patched.setattr("scratchnmt.backend.cpu.device.by_numpy", None)  # it must be the kernel
        device.fused(FUSABLE[name])(*(views.get(i, arg) for i, arg in enumerate(args)))
    expected = {i: array.copy() for i, array in arrays.items()}
    with CPU.active(), np.errstate(all="ignore"):
        FUSABLE[name](*(expected.get(i, arg) for i, arg in enumerate(args)))
    for i in arrays.keys() - USED_UP.get(name, set()):
        wanted = framed(expected[i])[0]
        np.testing.assert_allclose(frames[i][0], wanted, 2e-5, 2e-5, err_msg=f"argument {i}")


@pytest.mark.parametrize("wide", [False, True], ids=["narrow", "wide"])
@pytest.mark.parametrize("name", sorted(FUSABLE))
def test_a_kernel_matches_its_twin(device, name, wide, monkeypatch):
    for args in cases(np.float32, wide)[name]:
        assert_matches_its_twin(device, name, args, monkeypatch)


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("name", sorted(FUSABLE))
def test_infinities_and_nan_go_where_the_array_code_takes_them(device, name, value, monkeypatch):
    for args in cases(np.float32, wide=False)[name]:
        first = next((a for a in args if getattr(a, "dtype", None) == np.float32), None)
        if name == "extend_beams":  # a row's candidates are in order, so all of them change
            first[0, 1] = value
        elif first is not None:
            first.flat[min(first.size - 1, 1)] = value
        assert_matches_its_twin(device, name, args, monkeypatch)


def test_exp_and_tanh_are_right_to_a_few_roundings(device):
    x = np.concatenate(
        [np.linspace(-80, 12, 20_001), np.geomspace(1e-30, 1, 999)], dtype=np.float32
    )
    gates, zero, out = (
        np.empty((1, 3 * len(x)), np.float32),
        np.zeros((1, len(x)), np.float32),
        x.copy(),
    )
    p = np.tile(x, (1, 3))
    device.fused(FUSABLE["gru_cell_forward"])(p, 0 * p, zero, gates, out[None])
    sigmoid, _, tanh = gates.reshape(3, -1)
    np.testing.assert_allclose(sigmoid, 1 / (1 + np.exp(-x.astype(float))), rtol=4e-7)
    np.testing.assert_allclose(tanh, np.tanh(x.astype(float)), rtol=4e-7)


LAYOUTS = {
    "rows": lambda x: x,
    "columns": lambda x: x.mT.copy().mT,
    "scattered": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
}


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (5, 7, 3), (7, 300, 70), (200, 33, 130), (13, 600, 17), (3, 20, 9, 40)]
)
def test_products(device, shape):
    (*stack, n, k, m), rng = shape, np.random.default_rng(0)
    sizes = (n, k), (k, m), (n, m)
    a, b, start = (rng.standard_normal((*stack, *size), np.float32) for size in sizes)
    for left, right, add in itertools.product(LAYOUTS.values(), LAYOUTS.values(), [False, True]):
        frame, inside = framed(start)
        gemm(left(a), right(b), frame[inside], accumulate=add)
        expected = framed(a.astype(float) @ b + add * start)[0]
        np.testing.assert_allclose(frame, expected, atol=2e-4)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_product_may_leave_out_the_rows_that_are_not_live(device, compiled):
    a, b = np.random.default_rng(0).standard_normal((2, 40, 40), np.float32)
    live = (np.arange(40) % 3).astype(np.int32)
    out = np.zeros_like(a)
    with (device if compiled else CPU).active(), only_rows(live):
        gemm(a, b, out, accumulate=True)
    np.testing.assert_allclose(out, (a @ b) * (live[:, None] > 0), atol=1e-4)


def test_a_kernel_leaves_out_every_head_of_a_hypothesis_that_is_not_live(device):
    *inputs, c = cases(np.float32, wide=False)["cached_attention"][1]
    expected, live = c.copy(), np.array([1, 0, 1], np.int32)
    with CPU.active():
        FUSABLE["cached_attention"](*copy.deepcopy(inputs), expected)
    expected[1] = c[1]
    with only_rows(live):
        device.fused(FUSABLE["cached_attention"])(*inputs, c)
    np.testing.assert_allclose(c, expected, atol=1e-5)


def trained(device, form, threads=3, record=True):
    """The weights after steps of two shapes, each of which comes three times with new ids."""
    with blas().limit(limits=threads), device.active():
        device.graphs = record and device is not CPU
        model = tiny_model(form, dtype=np.float32, embed_size=48, hidden_size=40)
        weights = Weights(model)
        weights.initialise(seed=1)
        loss = RDropLoss(model, 0.1, 1.0) if form.endswith("options") else Loss(model)
        step, rng = Step(loss, Adam(weights, 1.0, 0.1, 0.9)), np.random.default_rng(0)
        for number in range(1, 7):
            lengths = [rng.permutation([1, 2, 5] * (3 + number % 2)) for _ in range(2)]
            pairs = ([rng.integers(3, 6, n) for n in side] for side in lengths)
            step.gradient(make_batch(*pairs), make_key(1, number), 0.5)
            gradient = device.to_host(weights.grads).copy()
            step.update(number, 1e-3)
        return gradient, step.tally().loss


@pytest.mark.parametrize("form", FORMS)
def test_replayed_steps_follow_numpy_and_do_not_depend_on_the_threads(device, form):
    (gradient, loss), (expected, expected_loss) = trained(device, form), trained(CPU, form)
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert np.linalg.norm(gradient - expected) < 1e-3 * np.linalg.norm(expected)
    assert np.array_equal(trained(device, form, threads=1)[0], gradient)


@pytest.mark.parametrize("form", ["luong", "plain", "bahdanau"])
def test_a_step_is_replayed_in_one_call(device, form):
    model = tiny_model(form, dtype=np.float32)
    step = Step(Loss(model), Adam(Weights(model), 1.0))
    step.gradient(make_batch(SOURCES, TARGETS), make_key(1), 1.0)
    step.update(1, 0.1)
    for replayed in step.run_gradient, step.run_update:
        (recording,) = replayed.recordings.values()
        assert [type(part) for part in recording.steps] == [bytes]


@pytest.mark.parametrize("size", [1, 5, 40])
@pytest.mark.parametrize("forms", [*FORMS, "luong+plain"])
def test_a_search_finds_what_it_finds_on_numpy(device, forms, size):
    def search():
        models = [tiny_model(form, dtype=np.float32) for form in forms.split("+")]
        beam = BeamSearch(models, size, 1.0, reserved=[4], no_repeat_ngram=3)
        return [best for (best,) in beam.run(SOURCES * 3, [9, 2, 7, 3] * 3)]

    found = search()
    with CPU.active():
        expected = search()
    assert [h.ids for h in found] == [h.ids for h in expected]
    assert [h.score for h in found] == pytest.approx([h.score for h in expected], abs=1e-4)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, n: (x * 2 + x[0]) / (x * x + 1) - np.tanh(x),
        lambda x, n: np.exp(x.T).sum(axis=0) + np.where(x > 0, x, 0).max(),
        lambda x, n: x[:, 1:].reshape(-1)[:4] + x.T.ravel()[:4],
        lambda x, n: np.concatenate([x.take(n, axis=0), x[n]], axis=1).sum(axis=0),
        lambda x, n: np.repeat(n, 2).astype(np.float32) * x[0, 0] * np.ones_like(x).mean(),
    ],
)
def test_array_code_is_replayed_on_new_inputs(device, formula):
    rng = np.random.default_rng(0)
    draws = [
        (rng.standard_normal((3, 4), np.float32), rng.integers(0, 3, 2, np.int32)) for _ in "abc"
    ]
    result, calls = device.zeros(formula(*draws[0]).shape, np.float32), []

    def compute(x, n):
        calls.append(1)
        result[...] = formula(x, n)

    run = device.graph(compute)
    for x, n in draws:
        run(x, n)
        np.testing.assert_allclose(device.to_host(result), formula(x, n), atol=1e-5)
    assert len(calls) == 1


@pytest.mark.parametrize("read", [float, bool, lambda x: x.tolist(), lambda x: x.argmax()])
def test_reading_a_value_cannot_be_recorded(device, read):
    with pytest.raises(NotRecordableError):
        device.graph(lambda x: read(x.sum()))(np.ones(2, np.float32))


def test_searches_that_share_packed_weights_see_an_edit_and_may_run_in_threads(device):
    model, store = tiny_model(dtype=np.float32), {}

    def score(derived):
        with device.active():
            return BeamSearch([model], 3, derived=derived).run(SOURCES, [6] * 4)[0][0].score

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(score, [store] * 8)) == {before := score(None)}
    model.combine.weight.value[1] = 0
    assert score(store) == score(None) != before
    model.decoder.weight_hh.value *= 2
    assert score(store) == score(None)


def test_an_id_past_the_table_is_refused_as_numpy_refuses_it(device):
    layer = Embedding(3, 2)
    Weights(layer)
    with pytest.raises(IndexError):
        layer.forward(np.array([3], np.int32))


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x.ravel("F"),
        lambda x: x.sum(0, np.float64),
        lambda x: x.take([9], mode="clip"),
        lambda x: np.concatenate(deque([x, x])),
        lambda x: np.linalg.norm(np.modf(x)[0], axis=0) + np.einsum("ij,ij->j", x, x),
    ],
)
def test_outside_a_recording_an_array_is_numpys(device, formula):
    x = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
    np.testing.assert_array_equal(formula(device.from_host(x)), formula(x))


def test_the_device_can_go_to_another_process(device):
    assert copy.deepcopy(device).kernels_in_use == "compiled"
