"""Models of the user's own: `gradcheck FILE.py:Class`, and the quick check before training."""

from pathlib import Path

import numpy as np
import pytest

from scratchnmt.checking.checks import Check
from scratchnmt.checking.model import check_model, judge, own_checks
from scratchnmt.errors import UserError
from scratchnmt.layers import Layer
from scratchnmt.models import Luong, ModelConfig, architecture
from tests.study.submissions import run

ROOT = Path(__file__).parents[2]
CONFIG = ModelConfig(300, 200, layer_norm=True, dropout=0.1)
MODELS = [
    "examples/no_convolution.py:NoConvolution",
    "examples/scaled_dot.py:ScaledDot",
    "examples/elman.py:Elman",
    "examples/peephole.py:Peephole",
    "examples/local_attention.py:Local",
    "examples/coverage.py:Coverage",
    "examples/modern_transformer.py:Modern",
    "tests/study/solutions/lstm.py:PracticeLuong",
]


def elman(tmp_path, old, new):
    source = (ROOT / "examples/elman.py").read_text(encoding="utf-8")
    assert old in source
    (tmp_path / "mine.py").write_text(source.replace(old, new), encoding="utf-8")
    return f"{tmp_path / 'mine.py'}:Elman"


@pytest.mark.parametrize("name", MODELS)
def test_an_example_is_a_model_with_the_right_gradients(name, caplog):
    kind = architecture(f"{ROOT}/{name}")
    assert len(own_checks(kind)) == 2
    check_model(kind, CONFIG)
    assert not caplog.text


def test_a_wrong_gradient_is_named_by_the_command_and_stops_training(tmp_path):
    name = elman(tmp_path, "(1 - h**2)", "(1 - h)")
    with pytest.raises(UserError, match=r"not trained.*decoder\.weight_hh") as refusal:
        check_model(architecture(name), CONFIG)
    assert "combine" in str(refusal.value)
    assert "output.projection" not in str(refusal.value)
    result = run("gradcheck", name)
    assert result.exit_code == 1
    assert f"{name}: wrong" in result.stdout
    assert "Elman (as published), model.decoder.weight_hh[" in result.stdout


def test_a_crash_is_reported_with_its_line(tmp_path):
    with pytest.raises(UserError, match=r"mine\.py, line \d+: NameError"):
        check_model(architecture(elman(tmp_path, "h**2", "g**2")), CONFIG)


def test_a_sharp_curve_is_not_taken_for_a_mistake():
    class Wave(Layer):
        def forward(self, x):
            return np.sin(1000 * x), x

        def backward(self, dy, x):
            return dy * 1000 * np.cos(1000 * x)

    check = Check("", Wave, (), (np.arange(3) / 1000,))
    assert check.probe().report().failures
    assert not judge(check).failures


def test_the_runs_own_choices_are_checked():
    class WrongWithGRU(Luong):
        def encode_backward(self, dcontext, cache):
            return super().encode_backward(dcontext, cache) * self.decoder.STATES / 2

    check_model(WrongWithGRU, CONFIG)
    with pytest.raises(UserError, match=r"wrong: source_words\.embedding\.weight\."):
        check_model(WrongWithGRU, ModelConfig(300, 200, own={"cell": "gru", "conv_width": 15}))


@pytest.mark.parametrize(
    ("name", "cause"), [("absent.py:Model", "no file"), (MODELS[2] + "Cell", "is not a model")]
)
def test_a_name_that_is_no_model_is_refused(name, cause):
    result = run("gradcheck", f"{ROOT}/{name}")
    assert result.exit_code == 1
    assert cause in result.stderr
