"""Every release must open the model in tests/data/model-v1. Never train it again.

It spells German digits in English. expected.json holds the scores that it gave when it was saved.
tests/data/run-v1 is a run of version 0.1.0 that was stopped at step 10 of 24. Its expected.json
holds the losses and perplexities with which that version went on. The two zips are of format 2.
"""

import json
import shutil
from pathlib import Path

import pytest

import scratchnmt
from scratchnmt.layers import weights
from scratchnmt.layers.dropout import number_sites
from scratchnmt.storage.folder import read_metadata
from tests.runs import corpus, rows, train

MODEL = Path(__file__).parents[1] / "data" / "model-v1"
SOURCES, TRANSLATIONS = ["eins zwei drei", "fünf null"], ["one two three", "five zero"]


def test_it_translates_and_scores_as_it_did():
    expected, translator = (
        json.loads((MODEL / "expected.json").read_bytes()),
        scratchnmt.load(MODEL),
    )
    assert translator.translate(SOURCES) == TRANSLATIONS
    scores = translator.score(expected["sources"], expected["targets"])
    assert scores == pytest.approx(expected["scores"], abs=1e-3)


def test_it_can_be_fine_tuned(tmp_path):
    its_own = dict.fromkeys(["embed_size", "hidden_size", "tokenizer", "vocab_size"])
    train(tmp_path, init_from=MODEL, max_steps=2, lr=1e-4, **its_own)
    assert scratchnmt.load(tmp_path).translate(SOURCES) == TRANSLATIONS


def test_an_unfinished_run_goes_on_as_it_would_have(tmp_path, monkeypatch):
    def with_the_encoders_masks_of_that_version(model):
        for site, layer in enumerate([model.encoder, *model.encoder.stack], 10):
            layer.dropout.site = site
        number_sites(model)

    monkeypatch.setattr(weights, "number_sites", with_the_encoders_masks_of_that_version)
    folder = shutil.copytree(MODEL.with_name("run-v1"), tmp_path / "run")
    scratchnmt.train(out=folder, resume=True, data=corpus(), device="cpu")
    found = [row.get("loss", row.get("dev_perplexity")) for row in rows(folder)]
    assert found == pytest.approx(json.loads((folder / "expected.json").read_bytes()), rel=1e-4)


def test_a_packed_model_of_format_2_translates_as_it_did():
    assert scratchnmt.load(MODEL.with_name("packed-v2.zip")).translate(SOURCES) == TRANSLATIONS


def test_a_run_of_format_2_resumes_and_remembers_that_format(tmp_path):
    shutil.unpack_archive(MODEL.with_name("run-v2.zip"), folder := tmp_path)
    same = {"out": folder, "resume": True, "data": corpus(), "device": "cpu"}
    with pytest.raises(scratchnmt.UserError, match="did not begin with --init-from"):
        scratchnmt.train(**same, init_from=MODEL)
    scratchnmt.train(**same, max_steps=6)
    config = json.loads((folder / "config.json").read_bytes())
    assert (config["format"], config["code_format"], rows(folder)[-1]["step"]) == (3, 2, 6)
    assert read_metadata(folder).code_format == 2
