"""Whole steps and searches with the CPU's compiled kernels, against the array code on NumPy."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scratchnmt.backend import CPU, get_device, make_key
from scratchnmt.backend.cores import blas
from scratchnmt.backend.cpu.compilers import find_compiler
from scratchnmt.decoding import choices
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.layers import LSTM, Embedding, Weights, lstm
from scratchnmt.models import Loss, Luong, RDropLoss, build_model
from scratchnmt.text.batches import make_batch
from scratchnmt.training.optimizers import Adam
from scratchnmt.training.step import Step
from tests.tiny import FORMS, SOURCES, TARGETS, randomised, tiny_model

pytestmark = pytest.mark.skipif(not find_compiler(), reason="There is no C++ compiler.")


@pytest.fixture
def device():
    compiled = get_device("cpu", kernels="compiled")
    with blas().limit(limits=3), compiled.active():
        yield compiled


def trained(device, form, threads=3):
    """The weights after steps of two shapes, each of which comes three times with new ids."""
    with blas().limit(limits=threads), device.active():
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
    assert not device.untraced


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
    assert not device.untraced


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


PATCHES = {
    "a helper": lambda model: (lstm, "sigmoid", np.tanh),
    "a method": lambda model: (LSTM, "cell", lambda self, a, p, own=LSTM.cell: own(self, a / 2, p)),
    "an attribute": lambda model: (model.target_words.embedding, "scale", 3.0),
    "a helper of a kernel": lambda model: (choices, "log_total", lambda z: z.max(axis=1)),
}


@pytest.mark.parametrize("patch", PATCHES)
def test_a_patch_takes_effect_in_kept_programs_and_leaves_no_mark(device, patch, monkeypatch):
    model, store = tiny_model(dtype=np.float32), {}
    step = Step(Loss(model), Adam(Weights(model), 1.0))

    def results(on):
        with on.active():
            (best,), *_ = BeamSearch([model], 3, derived=store).run(SOURCES, [6] * 4)
            batch = make_batch(SOURCES, TARGETS)
            step.clear_tally()
            step.gradient(batch, make_key(1), 1.0)
            loss = Loss(model).forward(batch, make_key(1))[0].sum()
            return [best.score, loss if on is CPU else step.tally().loss]

    before = results(device)
    with monkeypatch.context() as patched:
        patched.setattr(*PATCHES[patch](model))
        assert results(device) == pytest.approx(results(CPU), rel=1e-4)
        assert results(device) != pytest.approx(before, rel=1e-3)
    assert results(device) == before


def test_a_model_that_keeps_a_value_runs_as_array_code_and_the_device_says_why(device):
    class Keeping(Luong):
        def encode(self, x, lengths, key):
            self.longest = lengths.max()
            return super().encode(x, lengths, key)

    model = randomised(build_model(tiny_model().config, Keeping), dtype=np.float32)
    step = Step(Loss(model), Adam(Weights(model), 1.0))
    for longest in 2, 3:
        step.gradient(make_batch([[4] * longest], [[4]]), make_key(1), 1.0)
        assert model.longest == longest
    assert "sets the attribute longest of Keeping" in device.untraced["forward_and_backward"]


def test_an_id_past_the_table_is_refused_as_numpy_refuses_it(device):
    layer = Embedding(3, 2)
    Weights(layer)
    program = device.bind(layer.forward, ids := np.array([3], np.int32))
    with pytest.raises(IndexError):
        program()
    ids[0] = -1
    assert program()[0].shape == (1, 2)


def test_the_device_can_go_to_another_process(device):
    assert copy.deepcopy(device).kernels_in_use == "compiled"
