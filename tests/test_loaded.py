"""The methods of a loaded model."""

import inspect
import json

import numpy as np
import pytest

import scratchnmt
from scratchnmt import UserError
from scratchnmt.backend import Device
from scratchnmt.decoding import searcher, translator
from tests.runs import command, corpus, fluent, trained


@pytest.fixture(scope="module")
def model():
    return scratchnmt.load(fluent(), device="cpu", kernels="numpy")


def test_evaluate_gives_what_the_command_prints(model):
    files = corpus() / "test.de", corpus() / "test.en"
    printed = command("evaluate", fluent(), "--test", *files, "--json", "--max-length", 2).stdout
    sides = (file.read_text("utf-8").splitlines() for file in files)
    found, printed = model.evaluate(*sides, max_length=2), json.loads(printed)
    assert found.pop("perplexity") == pytest.approx(printed.pop("perplexity"), 1e-4)
    assert found == printed and found["chrf"] < 100


def test_n_best_lists_come_with_attention(model):
    found, (blank,) = model.n_best(["fünf null drei", ""], np.int64(4))
    assert [each.score for each in found] == sorted({each.score for each in found}, reverse=True)
    assert len(found) == 4 and found[0].text == "five zero three" and blank.text == ""
    for each in [*found, blank]:
        assert each.attention.shape == (len(each.pieces), len(each.source_pieces))
        np.testing.assert_allclose(each.attention.sum(axis=1), 1, rtol=1e-5)
    assert found[0].source_pieces == ["▁fünf", "▁null", "▁drei"]
    assert scratchnmt.load(trained(arch="plain")).n_best(["eins"], 1)[0][0].attention is None


def test_explain_gives_a_page_for_a_notebook(model):
    page = model.explain("eins zwei", beam_size=2)
    assert "one two" in page._repr_html_() and page.explanation.search.beam_size == 2


def test_it_prints_its_layers(model):
    assert repr(model).startswith("de to en, on cpu") and repr(model.models[0]) in repr(model)


def test_keywords_are_real_and_numpy_values_will_do(model):
    assert "beam_size" in inspect.signature(model.translate).parameters
    lines = np.array(["eins zwei"])
    assert model.translate(lines, beam_size=np.int32(2), length_penalty=np.float32(1)) == [
        "one two"
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.translate(["eins", float("nan")]), r"lines\[1\] is nan"),
        (lambda model: model.translate("eins"), "list of lines"),
        (lambda model: model.translate(None), "not NoneType"),
        (lambda model: model.translate(np.array([["eins"]])), "not ndarray"),
        (lambda model: model.translate(["eins"], glossary=["a"]), "dict or a file"),
        (lambda model: model.n_best(["eins"], 2, beam=2), "Did you mean beam_size"),
        (lambda model: model.score(["eins"], [b"one"]), r"targets\[0\]"),
        (lambda model: model.evaluate(["eins"], [["one"]]), r"references\[0\]"),
        (lambda model: model.explain(["eins"]), "one sentence as a string"),
        (lambda model: scratchnmt.load([fluent()]), "separate paths"),
    ],
)
def test_a_wrong_type_is_a_user_error_and_a_type_error(model, call, message):
    with pytest.raises(UserError, match=message) as caught:
        call(model)
    assert isinstance(caught.value, TypeError)


def test_only_a_large_input_waits_for_a_compiler(monkeypatch):
    class Faster(Device):
        def describe(self):
            return "compiled"

    def get_device(*_, may_compile=True, **__):
        return Faster() if may_compile else Device()

    monkeypatch.setattr(translator, "get_device", get_device)
    monkeypatch.setattr(searcher, "WORTH_COMPILING", 3)
    model = scratchnmt.load(fluent())
    for count in 2, 3:
        assert model.translate(["eins zwei"] * count) == ["one two"] * count
        assert isinstance(model.device, Faster) == (count == 3)
