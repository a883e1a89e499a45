"""Confidence and reasons, with a model that has learnt a little synthetic prose."""

import json
from dataclasses import replace

import numpy as np
import pytest

import scratchnmt
from scratchnmt.decoding import confidence
from scratchnmt.decoding.beam import Hypothesis
from scratchnmt.decoding.confidence import Evidence
from scratchnmt.decoding.doubts import Judge
from scratchnmt.decoding.translator import Translator
from scratchnmt.text.slots import SLOTS
from scratchnmt.training.data.cache import read_cache
from scratchnmt.training.monitoring.calibration import calibrate
from tests.prose import keeper, prose
from tests.runs import command, refusal


@pytest.fixture(scope="module")
def model():
    return scratchnmt.load(keeper())


@pytest.mark.parametrize(
    ("line", "flags", "reason"),
    [
        ("汤姆有两饕。", {}, "has never seen '饕'"),
        ("This is not Chinese at all.", {}, "does not seem to be in Chinese"),
        ("汤姆有12.000猫。", {}, "value of '12.000' is not certain"),
        ("汤姆有两猫。", {"max_length": 2}, "cut off at the limit"),
        ("汤姆有两猫" * 300, {"max_length": 9}, "its end was cut off"),
        ("汤姆有两猫" * 5, {}, "longer than nearly all"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_each_reason(model, line, flags, reason):
    (review,) = model.review([line], **flags)
    assert reason in " ".join(review.reasons) and 0 <= review.confidence <= 1


def test_what_is_right_is_not_doubted(model):
    lines = ["汤姆有两猫。", "玛丽看见Priya。", "汤姆看见 https://example.org/a 。", "", "42"]
    reviews = model.review(lines)
    assert [each.translation for each in reviews] == model.translate(lines)
    assert not any(each.reasons for each in reviews) and min(r.confidence for r in reviews) > 0.5


def test_a_model_without_slots_is_doubted_for_what_it_loses():
    plain = scratchnmt.load(keeper(raw=True, max_steps=1))
    plain = Translator(plain.models, replace(plain.metadata, training={}))
    (review,) = plain.review(["Priya有3万猫。"])
    assert "The translation lacks '30,000'." in review.reasons
    assert "low probability" in review.reasons[-1] and review.confidence < 0.1


def test_a_clause_that_nothing_attended_to(model):
    judge, pieces = Judge(model, model.processor, None), ["汤姆", "来", "，", "玛丽", "走", "。"]
    found = model.search(["汤姆"], model.settings(), [1])[0][0]._replace(source_pieces=pieces)
    (reason,) = judge.ignored(found, Evidence(np.zeros(1), np.array([1, 2, 0, 0.1, 0.2, 1])))
    assert "'玛丽走'" in reason
    assert not list(judge.ignored(found, Evidence(np.zeros(1), np.array([1, 2, 0, 0.1, 1, 0]))))


def test_a_span_that_was_forced_in_after_the_end(model, monkeypatch):
    late = [*model.target.encode("Mary sees two cats."), SLOTS[0]]
    monkeypatch.setattr(model, "run", lambda *_: [[Hypothesis(late, 0, 0)]])
    assert "no place for 'Priya'" in model.review(["玛丽看见Priya。"])[0].reasons[0]


def test_the_evidence_is_the_searchs_own_probability(model):
    found = [best[0] for best in model.search(["汤姆有两猫。", "猫"], model.settings(), [1, 2])]
    for each, seen in zip(found, Judge(model, model.processor, None).weigh(found)[1]):
        assert seen.log_probabilities.sum() == pytest.approx(each.log_probability, abs=1e-4)
        assert seen.coverage.sum() == pytest.approx(len(each.ids), abs=1e-3)


def test_the_fit_finds_the_weights_that_made_the_labels():
    x = np.column_stack([np.ones(500), np.random.default_rng(0).normal(size=(500, 2))])
    right = np.array([0.5, 2.0, -1.0])
    found = confidence.fit(x, confidence.probability(x, right), np.array([9, -9, 9.0]), pull=0)
    np.testing.assert_allclose(found, right, atol=0.01)


def test_calibration_follows_the_dev_set(model):
    assert model.metadata.calibration.step == 250
    data, sources = read_cache(keeper()), prose("zh").source[:120]
    means = []
    for targets in prose("zh").target[:120], ["Zzz."] * 120:
        fitted = calibrate(model, data._replace(dev_sources=sources, dev_targets=targets), 1)
        again = Translator(model.models, replace(model.metadata, calibration=fitted))
        means.append(np.mean([each.confidence for each in again.review(sources)]))
    assert means[0] > 0.95 and means[1] < 0.05


def test_the_summary_and_the_review_file(tmp_path):
    (tmp_path / "a.txt").write_text("汤姆有两猫。\n\n汤姆有两饕。\n", "utf-8")
    start = "translate", keeper(), "-i", tmp_path / "a.txt"
    assert command(*start).stderr == "1 of 2 lines is doubtful: 3. --review FILE says why.\n"
    result = command(*start, "--review", tmp_path / "r.jsonl")
    (row,) = map(json.loads, (tmp_path / "r.jsonl").read_text("utf-8").splitlines())
    assert list(row) == ["line", "source", "translation", "confidence", "reasons"]
    assert (row["line"], row["translation"]) == (3, result.stdout.splitlines()[2])
    assert "names the input" in refusal(*start, "--review", tmp_path / "a.txt")
    assert "one place" in refusal(*start, "--review", tmp_path / "b", "-o", tmp_path / "b")
