"""Slips in a whole model that a gradient check on short sentences would pass."""

from pathlib import Path

import pytest

from scratchnmt.checking.model import check_model, judge, own_checks
from scratchnmt.errors import UserError
from scratchnmt.layers import LSTM
from scratchnmt.models import ModelConfig, architecture
from tests.runs import as_flags, command, refusal, settings

EXAMPLES = Path(__file__).parents[2] / "examples"
FORGETFUL = {
    "coverage in a local variable": (
        "coverage.py:Coverage",
        "        inside = ",
        "        coverage = np.zeros_like(coverage)\n        inside = ",
    ),
    "rotary positions from 0 at every step": (
        "modern_transformer.py:Modern",
        "self.project(x, past.position)",
        "self.project(x)",
    ),
}


@pytest.fixture(autouse=True)
def fewer_elements(monkeypatch):
    monkeypatch.setattr("scratchnmt.checking.model.QUICK", 2)


def edited(folder, name, old, new):
    file = name.partition(":")[0]
    source = (EXAMPLES / file).read_text("utf-8")
    assert source.count(old) == 1
    (folder / file).write_text(source.replace(old, new), "utf-8")
    return str(folder / name)


def refusal_to_train(folder, **changes):
    message = refusal("train", *as_flags(settings(out=folder / "model", **changes)))
    assert not (folder / "model").exists()
    return message


@pytest.mark.parametrize("slip", FORGETFUL)
def test_a_model_whose_search_differs_from_its_training_is_refused(tmp_path, slip):
    name = edited(tmp_path, *FORGETFUL[slip])
    assert "its search computes another" in refusal_to_train(tmp_path, arch=name)


def test_gradcheck_refuses_such_a_model_too(tmp_path):
    name = edited(tmp_path, *FORGETFUL["coverage in a local variable"])
    result = command("gradcheck", name, "--time-limit", 0)
    assert result.exit_code == 1 and "its search computes another" in result.stderr


def test_a_parameter_that_the_loss_never_uses_is_named(tmp_path, caplog):
    idle = "    def __init__(self, config):\n        super().__init__(config)\n"
    idle += "        self.gate = layers.Linear(2, 2)\n\n    def choose_cell"
    name = edited(tmp_path, "elman.py:Elman", "    def choose_cell", idle)
    check_model(architecture(name), ModelConfig(300, 200))
    assert "never learn: gate.weight, gate.bias." in caplog.text
    assert "never learn: gate.weight, gate.bias." in command("gradcheck", name).stdout


def test_a_gradient_that_is_wrong_only_on_long_sentences_is_caught(tmp_path):
    name = edited(
        tmp_path,
        "local_attention.py:Local",
        "        dz = dcentre * length ",
        "        dz = dcentre * np.minimum(length, RADIUS) ",
    )
    kind = architecture(name)
    assert not judge(own_checks(kind)[0], samples=4).failures
    with pytest.raises(UserError, match=r"are wrong: .*attention\.w\b"):
        check_model(kind, ModelConfig(300, 200))


def test_an_edited_built_in_model_is_checked_before_training(tmp_path, monkeypatch):
    def without_4_11(self, dstate, cache, right=LSTM.cell_backward):
        return right(self, dstate, cache)[0], (0, 0 * dstate[0])

    monkeypatch.setattr(LSTM, "cell_backward", without_4_11)
    message = refusal_to_train(tmp_path)
    assert "decoder.weight_hh" in message and "gradcheck luong" in message
