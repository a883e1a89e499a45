"""The checker passes every layer and model, and fails every mistake that is planted in them."""

import inspect
import pkgutil
import re
from functools import cache
from importlib import import_module

import numpy as np
import pytest
from click.testing import CliRunner

from scratchnmt import check_gradients, layers, models
from scratchnmt.backend import Device
from scratchnmt.checking.checks import CHECKS, noise
from scratchnmt.checking.gradcheck import is_real, mapped, reals
from scratchnmt.checking.verdict import GradientError
from scratchnmt.commands import main
from scratchnmt.layers import Layer, Linear, Parameter

MODULES = [
    import_module(found.name)
    for package in (layers, models)
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
]
X = noise(3, 4)


def defined(is_kind):
    for module in MODULES:
        members = inspect.getmembers(module, is_kind)
        yield from (member for _, member in members if member.__module__ == module.__name__)


def backward_functions():
    """Each function that computes a gradient. A `begin_backward` only makes room for some."""
    methods = [member for kind in defined(inspect.isclass) for member in vars(kind).values()]
    return [
        function
        for function in [*defined(inspect.isfunction), *filter(inspect.isfunction, methods)]
        if re.search("(?<!begin_)backward|_fold", function.__name__)
        and not getattr(function, "__isabstractmethod__", False)
    ]


@cache
def probes(name):
    """Shared, because a probe takes its finite differences only once."""
    return [check.probe() for check in CHECKS[name]]


def plant(monkeypatch, function):
    """Make all that the function returns, writes or adds 1% too large."""

    def wrong(*args, **kwargs):
        arrays = reals([*args, *kwargs.values()])
        if isinstance(args[0], Layer):
            arrays += [parameter.grad for parameter in args[0].parameters().values()]
        before = [np.nan_to_num(array) for array in arrays]
        result = function(*args, **kwargs)
        planted = mapped(lambda x: 1.01 * x if is_real(x) else x, result)
        after = [new + 0.01 * (new - old) for new, old in zip(arrays, before)]
        for array, value in zip(arrays, after):
            array[...] = value
        return planted

    for owner in [*MODULES, *defined(inspect.isclass)]:
        for name, member in list(vars(owner).items()):
            if member is function:
                monkeypatch.setattr(owner, name, wrong)
    # What a function wrote into a new array can be told only if that array starts out known.
    monkeypatch.setattr(Device, "empty", lambda _, shape, dtype: np.zeros(shape, dtype))
    monkeypatch.setattr(np, "empty_like", lambda like: np.zeros(like.shape, like.dtype))


@pytest.mark.parametrize("name", CHECKS)
def test_every_gradient_is_right_to_a_millionth(name):
    for check, probe in zip(CHECKS[name], probes(name)):
        report = probe.report()
        assert not report.failures
        assert max(verdict.error for verdict in report) < 1e-6
        assert all(len(verdict.places) == np.prod(verdict.shape) for verdict in report)
        # A gradient of zero proves nothing. Only a decoder that reads no target may have one.
        zero = [verdict.tensor for verdict in report if verdict.norm <= verdict.rounding]
        blind = check.variant == "decoder input context, as published"
        assert zero == ["model.target_words.embedding.weight"] * blind


@pytest.mark.parametrize("function", backward_functions(), ids=lambda f: f.__qualname__)
def test_an_error_of_one_percent_in_any_backward_function_is_found(monkeypatch, function):
    plant(monkeypatch, function)
    verdicts = (v for name in CHECKS for probe in probes(name) for v in probe.report())
    assert any(not verdict.agrees and verdict.error < 1 for verdict in verdicts)


def test_planting_spoils_nothing_but_the_function_itself(monkeypatch):
    assert layers.Maxout.backward in backward_functions()
    plant(monkeypatch, layers.Maxout.backward)
    assert probes("maxout")[0].report()[0].error == pytest.approx(0.01)
    assert not any(probe.report().failures for probe in probes("luong") + probes("plain"))


def unchecked():
    """A layer needs a check of its own. A part of a model may be checked within that model."""
    checks = [check for group in CHECKS.values() for check in group]
    alone = {layers.Identity, *(kind for check in checks for kind in check.kind.__mro__)}
    within = {type(x) for check in checks for _, x in check.kind(*check.arguments).sublayers()}
    return [
        kind.__name__
        for kind in defined(inspect.isclass)
        if issubclass(kind, Layer) and kind is not Layer and not inspect.isabstract(kind)
        if kind not in (alone if kind.__module__.startswith(layers.__name__) else within)
    ]


def test_every_layer_and_architecture_has_a_check():
    assert not unchecked(), "add them to CHECKS in scratchnmt/checking/checks.py"
    assert models.ARCHITECTURES.keys() <= CHECKS.keys()


@pytest.mark.parametrize("module", [layers.linear, models.embeddings])
def test_a_new_layer_without_a_check_is_noticed(monkeypatch, module):
    new = type("New", (Linear,), {"__module__": module.__name__})
    monkeypatch.setattr(module, "New", new, raising=False)
    assert unchecked() == ["New"]


class Scale(Layer):
    """y = gain * x. `spoil` is applied to the gain's gradient."""

    def __init__(self, spoil=lambda gradient: gradient):
        self.gain, self.spoil = Parameter(3, 4), spoil
        self.gain.value[...] = np.arange(12).reshape(3, 4)

    def forward(self, x):
        return self.gain.value * x, x

    def backward(self, dy, x):
        self.gain.grad += self.spoil(dy * x)
        return dy * self.gain.value


def test_a_failure_names_the_tensor_the_index_both_values_and_the_tolerance():
    truth = check_gradients(Scale(), X)[0].analytic.reshape(3, 4)[2, 1]
    one_element = np.arange(12).reshape(3, 4) == 9
    with pytest.raises(GradientError) as failure:
        check_gradients(Scale(lambda gradient: gradient + 0.5 * one_element), X, tolerance=1e-5)
    message = str(failure.value)
    values = re.search(
        r"gain\[2, 1\]: backward gives (\S+), finite differences give (\S+)\.", message
    )
    assert [float(value) for value in values.groups()] == pytest.approx([truth + 0.5, truth])
    assert "the tolerance is 1e-05" in message
    assert "Scale: 1 of 2." in message
    assert "Wrong elements: 1 of the 12 tried." in message


@pytest.mark.parametrize(
    ("spoil", "diagnosis"),
    [
        (lambda gradient: -gradient, "Every element is -1 times"),
        (lambda gradient: gradient * 1.00001, "The error is 1.0e-05"),
        (lambda gradient: gradient * 0, "zero everywhere"),
        (lambda gradient: gradient * np.nan, "not finite"),
    ],
)
def test_a_failure_describes_the_mistake(spoil, diagnosis):
    with pytest.raises(GradientError, match=diagnosis):
        check_gradients(Scale(spoil), X)


def overwrite(self, dy, x):
    self.gain.grad[...] = dy * x
    return dy * self.gain.value


@pytest.mark.parametrize(
    ("method", "replacement", "cause"),
    [
        ("backward", overwrite, "overwrites the gradient"),
        ("backward", lambda self, dy, x: None, "must return the gradient of x"),
        ("backward", lambda self, dy, x: dy.T, r"x has shape \(3, 4\), but .* \(4, 3\)"),
        ("forward", lambda self, x: x, "must return a pair"),
        ("forward", lambda self, x: (x.astype(np.float32), x), "must return float64"),
        ("forward", lambda self, x: (x * np.inf, x), "inf or nan"),
        ("forward", lambda self, x: (x * np.random.default_rng().random(), x), "two results"),
    ],
)
def test_a_layer_that_breaks_the_contract_is_told_how(monkeypatch, method, replacement, cause):
    monkeypatch.setattr(Scale, method, replacement)
    with pytest.raises(GradientError, match=cause):
        check_gradients(Scale(), X)


def test_the_layer_and_its_inputs_are_left_as_they_were():
    layer, x = Linear(4, 2), X.astype(np.float32)
    assert [verdict.tensor for verdict in check_gradients(layer, x)] == ["weight", "bias", "x"]
    assert layer.weight.value.dtype == np.float32
    assert not layer.weight.value.any()
    assert not layer.weight.grad.any()
    assert np.array_equal(x, X.astype(np.float32))


def test_a_sample_of_a_large_table_includes_the_rows_that_were_used(monkeypatch):
    plant(monkeypatch, layers.Embedding.backward)
    with pytest.raises(GradientError, match=r"weight\[(7|4000), \d\]"):
        check_gradients(layers.Embedding(5000, 2), np.array([[7, 4000]]), samples=10)


def gradcheck(*names):
    return CliRunner().invoke(main, ["gradcheck", *names])


def test_the_command_prints_a_row_for_each_gradient():
    result = gradcheck("linear", "maxout")
    assert result.exit_code == 0
    tensors = re.findall(r"^  (\w+) .* ok$", result.stdout, re.MULTILINE)
    assert tensors == ["weight", "bias", "x", "weight", "x", "x"]
    assert "Every gradient is right: 6 checked" in result.stdout


def test_the_command_fails_on_a_wrong_gradient_and_says_where_to_read(monkeypatch):
    plant(monkeypatch, Linear.input_backward)
    result = gradcheck("linear")
    assert result.exit_code == 1
    assert re.findall(r"^  (\w+) .* WRONG$", result.stdout, re.MULTILINE) == ["x", "x"]
    assert "Every element is 1.01 times" in result.stdout
    assert "See (1.2) in derivations/01-linear.md." in result.stdout


def test_an_unknown_name_is_refused_before_anything_is_checked():
    result = gradcheck("linear", "lstn")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no check 'lstn'" in result.stderr
    assert "lstm" in result.stderr
