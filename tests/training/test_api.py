"""What `scratchnmt.train` offers beyond the command."""

import inspect
import shutil

import numpy as np
import pytest

import scratchnmt
from benchmarks.limits import outcome
from scratchnmt import UserError
from scratchnmt.commands import train as train_command
from scratchnmt.training.config.presets import built_in_options
from tests.runs import corpus, rows, train, trained


def lines(name):
    return (corpus() / name).read_text("utf-8").splitlines()


def test_pairs_in_memory_train_as_files_do_and_resume_without_being_given_again(tmp_path):
    pairs = zip(lines("train.de"), lines("train.en"))
    dev, seen = (corpus() / "dev.de", corpus() / "dev.en"), []
    train(tmp_path, data=None, pairs=pairs, dev=dev, progress=seen.append, seed=np.int64(1))
    assert outcome(tmp_path) == outcome(trained()) and seen == rows(tmp_path)
    assert rows(scratchnmt.train(out=tmp_path, resume=True, max_steps=26))[-1]["step"] == 26
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(UserError, match="pairs"):
        scratchnmt.train(out=tmp_path, resume=True, max_steps=28)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pairs": [("eins", float("nan"))]}, "Item 1 of pairs"),
        ({"pairs": ["ab", "cd"]}, "Item 1 of pairs"),
        ({"pairs": "corpus.tsv"}, "data="),
        ({"pairs": []}, "no usable pairs"),
        ({"data": [("eins", "one")]}, "data takes text"),
        ({"train": "ab"}, "two files"),
        ({"max_steps": 2.5}, "whole number"),
        ({"max_steps": np.arange(2)}, "whole number"),
        ({"resume": "yes"}, "true or false"),
        ({"progress": True}, "a function"),
        ({"config": 3}, "path of a file"),
        ({"out": ""}, "--out is empty"),
        ({"hiden_size": 8}, "Did you mean hidden_size"),
    ],
)
def test_a_wrong_type_is_a_user_error(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        train(**{"out": tmp_path, "data": None} | change)


def test_every_flag_is_a_named_argument():
    command = train_command.command
    flags = {each.name for each in command.params} | command.options.keys()
    assert flags <= {*inspect.signature(scratchnmt.train).parameters, *built_in_options()}


def test_a_profile_returns_no_folder(tmp_path, capsys):
    assert train(tmp_path, profile=True) is None
    assert "milliseconds a step" in capsys.readouterr().out and not list(tmp_path.iterdir())
