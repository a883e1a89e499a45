"""The defaults follow the corpus, the budget and the device, and a run says if it ends too soon."""

import logging
import shlex
from functools import cache

import pytest

from scratchnmt.corpus.splits import Corpus, Pairs
from scratchnmt.models import Luong, Marian, Transformer
from scratchnmt.storage.folder import read_metadata
from scratchnmt.training.config import presets, sizing
from tests.runs import FLUENT, command, corpus, train


@cache
def corpus_of(count):
    """With eight pieces in each target, as the rule counts them."""
    pairs = Pairs(["ein Satz"] * count, ["a sentence of thirty-two letters"] * count)
    return Corpus(pairs, pairs.take([0]), ("de", "en"), "")


def chosen(count, kind=Transformer, device="cpu", **given):
    settings = presets.combine(presets.preset_options("small", False, kind), [given])
    options = presets.make_options(settings)
    return sizing.defaults_for(corpus_of(count), kind, options, given, device)


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ({"max_epochs": 1}, (0.0, 0.0)),
        ({}, (0.03, 0.0)),  # ten minutes buy 2.75 epochs
        ({"max_steps": 7680, "batch_tokens": 2000, "embed_size": 128}, (0.1, 0.1)),  # 12.8 epochs
        ({"max_epochs": 500, "embed_size": 256}, (0.3, 0.3)),
    ],
)
def test_dropout_follows_the_epochs(budget, expected):
    found = chosen(150_000, **budget)
    assert (found["dropout"], found["embedding_dropout"]) == expected


def test_ample_text_gets_the_transformer_unless_a_flag_shapes_luong():
    assert sizing.suits_transformer(corpus_of(60_000), {"dropout": 0.1})
    assert not sizing.suits_transformer(corpus_of(30_000), {})
    for name in "hidden_size", "attention", "decoder_layers":
        assert not sizing.suits_transformer(corpus_of(60_000), {name: 1})


def test_a_card_gets_a_larger_model_or_spends_its_spare_time_on_r_drop():
    cpu, card, small = chosen(150_000), chosen(150_000, device="gpu"), chosen(5000, Luong, "gpu")
    assert "embed_size" not in cpu and card["embed_size"] == 192
    assert card["batch_tokens"] == 4 * cpu["batch_tokens"] and "consistency" not in card
    assert card["vocab_size"] == cpu["vocab_size"] == 8000
    assert small["consistency"] and small["batch_tokens"] == chosen(5000, Luong)["batch_tokens"]


def test_muons_rate_and_rotary_positions_give_way_to_flags_and_to_other_classes():
    assert chosen(150_000).items() >= {"optimizer": "muon", "lr": 0.01, "rotary": True}.items()
    assert "lr" not in chosen(150_000, optimizer="adam")
    assert "rotary" not in chosen(150_000, embed_size=60)  # whose heads have an odd size
    assert chosen(150_000, Marian).keys() == {"vocab_size", "source_vocab_size"}


def test_a_run_of_the_chosen_architecture_says_so_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "LITTLE", 100)
    monkeypatch.setattr(sizing, "AMPLE", 100)
    words = "train", "--data", corpus(), "--pair", "de-en", "--kernels", "numpy", "--resume"
    words += "--out", tmp_path / "run", "--valid-every", 100, "--max-length", 3, "--max-steps"
    assert "--arch transformer" in command(*words, 1, "--heads", 2).stderr
    assert "Trained 2 steps" in command(*words, 2).stderr
    metadata = read_metadata(tmp_path / "run")
    assert metadata.model.own["rotary"] and metadata.training["options"]["optimizer"] == "muon"


def test_a_run_that_ends_while_improving_gives_a_command_that_goes_on(tmp_path, caplog):
    caplog.set_level(logging.INFO, "scratchnmt")
    train(tmp_path / "run", **FLUENT | {"max_steps": 30, "valid_every": 10})
    (advice,) = (line for line in caplog.messages if "still falling" in line)
    result = command(*shlex.split(advice.partition(": scratchnmt ")[2].replace("\\", "/")))
    assert "Trained 60 steps" in result.stderr
