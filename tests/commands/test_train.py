import json
import re
import shutil
from pathlib import Path

import pytest

from benchmarks.limits import outcome
from scratchnmt.options import OPTIONS, flag
from tests.runs import as_flags, command, corpus, refusal, settings, trained, write_corpus


def test_the_command_is_the_function_and_reports_on_standard_error(tmp_path):
    result = command("train", *as_flags(settings(out=tmp_path)))
    assert (result.exit_code, result.stdout) == (0, "")
    assert outcome(tmp_path) == outcome(trained())
    first = (corpus() / "train.de").read_text("utf-8").splitlines()[0]
    for expected in f"de: {first}", "200 for training", "Dropped", "unknown", "Overlap", "fills a":
        assert expected in result.stderr


def test_with_no_data_it_shows_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command("train", *as_flags(settings(data=None, pair=None, max_steps=2)))
    assert "synthetic" in result.stdout and f"translate {Path('runs/1')} -t " in result.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flag_beats_the_config_which_beats_the_preset(tmp_path, encoding):
    config = tmp_path / "run.toml"
    text = (
        f"data = '{corpus()}'\r\nlabel-smoothing = 0.25\r\nmax_epochs = 9\r\nseed = 5  # fünf\r\n"
    )
    config.write_bytes(text.encode(encoding))
    flags = settings(data=None, out=tmp_path / "model", config=config, seed=6, max_steps=1)
    assert command("train", *as_flags(flags)).exit_code == 0
    options = json.loads((tmp_path / "model/config.json").read_text())["training"]["options"]
    found = [options[name] for name in ("label_smoothing", "seed", "max_steps", "max_epochs")]
    assert found == [0.25, 6, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hiden_size = 8", "Did you mean hidden_size?"),
        ("[model]\nhidden_size = 8", "no option model"),
        ("dropout = 1.5", "--dropout is a number from 0 to"),
        ("lr = nan", "--lr is a number"),
        ("max_steps = '10'", "whole number"),
        ("max_steps = true", "whole number"),
        ("joint_vocab = 'yes'", "true or false"),
        ("arch = 'loung'", "Did you mean luong?"),
        ("arch = ['luong']", "--arch is one of"),
        ("preset = 'huge'", "--preset is one of"),
        ("train = 'a b'", "two files"),
        ("pair = 3", "takes text"),
        ("batch_size = 3\nbatch_tokens = 9", "not both"),
        ("lr: 3", "line 1"),
        ("init-from = ''", "--init-from is empty"),
        ("trust-code = true", "no option trust_code"),
    ],
)
def test_a_mistake_in_the_config_names_the_file_and_the_cure(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    found = refusal("train", "--config", tmp_path / "run.toml", "--out", tmp_path / "model")
    assert message in found and "run.toml" in found and not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_size": 0}, "--hidden-size"),
        ({"max_train_length": 1}, "--max-train-length"),
        ({"batch_size": 0}, "batch would be empty"),
        ({"config": "missing.toml"}, "missing.toml"),
        ({"init_from": "missing"}, "no folder missing"),
        ({"out": None, "resume": True}, "--resume needs --out"),
        ({"out": __file__}, "is a file"),
        ({"out": ""}, "'--out': It is empty"),
        ({"init_from": ""}, "'--init-from': It is empty"),
    ],
)
def test_a_mistaken_flag_gets_a_line(tmp_path, change, message):
    flags = settings(out=tmp_path / "model") | change
    assert message in refusal("train", *as_flags(flags))
    assert not list(tmp_path.iterdir())


def test_a_flag_changes_defaults_but_not_what_the_config_says(tmp_path):
    (tmp_path / "run.toml").write_text("lr = 0.5\nsource-vocab-size = 300\n")
    flags = settings(out=tmp_path / "model", config=tmp_path / "run.toml", lr=None, max_steps=1)
    assert command("train", *as_flags(flags), "--optimizer", "adadelta").exit_code == 0
    options = json.loads((tmp_path / "model/config.json").read_text())["training"]["options"]
    assert [options[name] for name in ("lr", "source_vocab_size", "vocab_size")] == [0.5, 300, 600]


def test_the_help_begins_with_what_a_beginner_needs_and_has_every_flag():
    text = command("train", "--help").stdout
    assert text.index("Start here:") < text.index("--max-minutes") < text.index("The corpus:")
    assert all(flag(name) in text for name in [*OPTIONS, "heads", "with_model"])


def test_every_corpus_that_is_named_is_trained_on(tmp_path):
    more, flags = write_corpus(tmp_path / "more", seed=1), settings(out=tmp_path / "m", max_steps=1)
    for language in "de", "en":
        (tmp_path / f"third.{language}").write_text("a b c d e\n")
    files = "--train", tmp_path / "third.de", tmp_path / "third.en"
    report = command("train", *as_flags(flags), "--data", more, *files).stderr
    kept, dropped = re.search(r"(?s)(\d+) for training.*another corpus: (\d+)", report).groups()
    assert int(kept) + int(dropped) == 401
    shutil.rmtree(tmp_path / "m/cache")
    assert command("train", "--resume", "--out", tmp_path / "m", "--max-steps", 2).exit_code == 0
    dev = "--dev", more / "dev.de", more / "dev.en"
    assert "more than once" in refusal("train", *as_flags(flags), *dev, *dev)
