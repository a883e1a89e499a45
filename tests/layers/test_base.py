import numpy as np
import pytest

from scratchnmt.checking.checks import CHECKS
from scratchnmt.checking.gradcheck import reals
from scratchnmt.layers import Dropout, Layer, Linear, Parameter, Weights
from scratchnmt.training.optimizers import Adam
from tests.tiny import assert_close, randomised, tiny_model


class Nested(Layer):
    def __init__(self):
        self.scale = Parameter(3, mean=1.0)
        self.first = Linear(400, 50)
        self.stack = [Linear(2, 2, bias=False), Linear(2, 2)]
        self.stack[1].weight = self.stack[0].weight


def test_parameters_are_found_in_sublayers_and_a_shared_one_appears_once():
    names = ["scale", "first.weight", "first.bias", "stack.0.weight", "stack.1.bias"]
    assert list(Nested().parameters()) == names


def test_parameters_are_aligned_views_of_the_flat_buffers_that_do_not_overlap():
    layer = Nested()
    weights = Weights(layer)
    for parameter in layer.parameters().values():
        parameter.value += 1
        parameter.grad += 2
    assert weights.values.sum() == 3 + 400 * 50 + 50 + 4 + 2
    assert weights.values.max() == 1
    assert_close(weights.grads, 2 * weights.values)
    assert all(offset % Weights.ALIGNMENT == 0 for offset in weights.offsets.values())


def test_each_parameter_is_drawn_as_it_asks():
    layer = Nested()
    Weights(layer).initialise(seed=0)
    assert layer.scale.value.tolist() == [1, 1, 1]
    assert not layer.first.bias.value.any()
    assert_close(layer.first.weight.value.std(), 400**-0.5, 1e-3)


def test_a_uniform_range_overrides_that():
    layer = Nested()
    weights = Weights(layer)
    weights.initialise(seed=0, uniform=0.1)
    assert 0.099 < np.abs(weights.values).max() <= 0.1
    assert layer.first.bias.value.all()


class Containers(Layer):
    def __init__(self):
        self.gains = [Parameter(2), (Parameter(2),)]
        self.pair = Linear(2, 2, bias=False), Dropout(0.5)
        self.named = {"deep": [Linear(2, 2, bias=False)], "again": self.pair[0], "parent": self}
        self.fixed, self.last = Dropout(0.5, site=1), Dropout(0.5)


def test_parameters_and_layers_are_found_in_lists_tuples_and_dicts():
    names = ["gains.0", "gains.1.0", "pair.0.weight", "named.deep.0.weight"]
    assert list(Containers().parameters()) == names


def test_each_dropout_of_a_model_gets_a_site_of_its_own():
    layer = Containers()
    Weights(layer)
    assert (layer.pair[1].site, layer.fixed.site, layer.last.site) == (0, 1, 2)


@pytest.mark.parametrize("form", ["luong-options", "bahdanau-options", "plain"])
def test_outside_the_encoder_the_sites_are_those_of_stored_runs(form):
    model = tiny_model(form)
    ends = model.source_words, model.target_words
    dropouts = [each for words in ends for each in (words.word_dropout, words.dropout)]
    assert [each.site for each in [*dropouts, model.dropout]] == [0, 1, 2, 3, 4]


def test_weights_keep_what_a_layer_has_learnt():
    layer = Linear(2, 3)
    assert not Weights(layer).values.any()
    layer.weight.value[...] = 7
    assert Weights(layer, np.float64).values.sum() == 42 and layer.weight.value.dtype == np.float64


def test_training_weights_that_were_never_drawn_warns(caplog):
    weights = Weights(Linear(2, 3))
    Adam(weights, 1.0).settings(1, 0.1)
    assert "initialise" in caplog.text
    caplog.clear()
    weights.initialise(seed=0)
    Adam(weights, 1.0).settings(1, 0.1)
    assert not caplog.text


@pytest.mark.parametrize(
    "name",
    [
        "linear",
        "conv1d",
        "lstm",
        "gru",
        "bidirectional",
        "attention",
        "dropout",
        "cross_entropy",
        "layer_norm",
    ],
)
def test_integer_input_gives_what_the_same_floats_give(name):
    _, kind, arguments, inputs = CHECKS[name][0]
    layer, results = randomised(kind(*arguments)), []
    for dtype in float, int:
        given = [(3 * x).round().astype(dtype) if x.dtype == float else x for x in inputs]
        results.append(reals(layer.forward(*given)[0]))
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected)


def test_a_model_prints_its_layers_and_shapes():
    text = repr(tiny_model())
    assert "decoder: LSTM  weight_ih (16, 9)" in text and "Identity" not in text
