"""Model folders that are whole, damaged, newer or written by someone else."""

import json
import os
import pickle
import random
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import scratchnmt
from scratchnmt import UserError
from tests.runs import command, corpus, trained

NEEDED = ["config.json", "model.safetensors", "source.tokenizer", "target.tokenizer"]
LINES = ["eins zwei", "fünf null drei"]
ODD_VALUES = [None, True, -1, 0, 7, 10**30, 0.5, float("nan"), "", "x", [], [1, 2], {}, {"a": 1}]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(trained(), tmp_path / "model")


def spoil(data, rng):
    """Bytes as a bad disk, a cut download or a transfer in text mode leaves them."""
    place = rng.randrange(len(data) if rng.random() < 0.5 else min(len(data), 300))
    before, after = data[:place], data[place + 1 :]
    return rng.choice(
        [
            before,
            before + after,
            before + bytes([data[place] ^ 1 << rng.randrange(8)]) + after,
            before + bytes(len(data) - place),
            before + rng.randbytes(20) + after[19:],
            data + rng.randbytes(9),
            data.replace(b"\n", b"\r\n"),
            b"<html>Not found</html>",
            b"[" * 100_000,
            b"",
        ]
    )


def test_four_files_are_enough_to_translate(tmp_path):
    for name in NEEDED:
        shutil.copy(trained() / name, tmp_path)
    assert scratchnmt.load(tmp_path).translate(LINES) == scratchnmt.load(trained()).translate(LINES)


@pytest.mark.parametrize("name", NEEDED)
def test_damage_is_named_or_changes_nothing(folder, name):
    rng, whole = random.Random(name), (folder / name).read_bytes()
    expected, refused = scratchnmt.load(folder).score(LINES, LINES), 0
    for _ in range(80):
        (folder / name).write_bytes(spoil(whole, rng))
        try:
            scores = scratchnmt.load(folder).score(LINES, LINES)
        except UserError as error:
            assert name in str(error) and "\n" not in str(error)
            refused += 1
        else:
            assert scores == expected
    assert refused > 50
    (folder / name).unlink()
    with pytest.raises(UserError, match=name):
        scratchnmt.load(folder)


def test_a_damaged_state_is_named_and_a_damaged_cache_is_made_again(folder):
    rng = random.Random(1)
    cached = sorted((folder / "cache").iterdir())
    for path in [folder / "state.safetensors"] * 30 + cached * 2:
        whole = path.read_bytes()
        path.write_bytes(spoilt := spoil(whole, rng))
        result = command("train", "--out", folder, "--resume", "--device", "cpu")
        if path in cached:
            assert result.exit_code == 0
            assert path.read_bytes() == whole or json.loads(spoilt) == json.loads(whole)
        elif spoilt != whole:
            assert "state.safetensors is damaged" in result.stderr
        path.write_bytes(whole)


def places(value, path=()):
    yield path
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from places(item, (*path, key))


def test_no_value_in_the_config_gives_a_traceback(folder):
    rng, whole = random.Random(1), (folder / "config.json").read_text()
    uses = [
        ["evaluate", folder, "--data", corpus(), "--split", "dev", "--beam-size", 1],
        ["train", "--out", folder, "--resume"],
    ]
    for *parents, last in list(places(json.loads(whole)))[1:]:
        config = section = json.loads(whole)
        for key in parents:
            section = section[key]
        section[last] = rng.choice(ODD_VALUES)
        if rng.random() < 0.15:
            del section[last]
        if last.startswith("max_") and section.get(last) in (7, 0.5):
            continue  # a longer run, not a mistake
        for words in uses:
            (folder / "config.json").write_text(json.dumps(config))
            result = command(*words, "--device", "cpu")
            assert result.exit_code == 0 or "Error: " in result.stderr


def test_a_newer_format_says_so(folder):
    (folder / "config.json").write_text('{"format": 4}')
    with pytest.raises(UserError, match=r"newer scratchnmt.*Upgrade"):
        scratchnmt.load(folder)


def test_what_is_no_model_says_so(folder):
    with pytest.raises(UserError, match="no folder"):
        scratchnmt.load(folder / "absent")
    with pytest.raises(UserError, match=r"is not a model\. Name"):
        scratchnmt.load(folder / "model.safetensors")
    with pytest.raises(UserError, match="not a model folder"):
        scratchnmt.load(folder / "cache")
    shutil.copy(trained(hidden_size=10) / "model.safetensors", folder)
    with pytest.raises(UserError, match="does not fit"):
        scratchnmt.load(folder)


@pytest.mark.parametrize("name", NEEDED)
def test_a_pickle_is_never_run(folder, name):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    (folder / name).write_bytes(pickle.dumps(Marker()))
    with pytest.raises(UserError, match="damaged"):
        scratchnmt.load(folder)
    assert not (folder / "ran").exists()


def test_weights_may_be_edited_with_safetensors(folder):
    path = folder / "model.safetensors"
    zeros = {name: np.zeros_like(tensor) for name, tensor in load_file(path).items()}
    save_file(zeros, path)
    translator = scratchnmt.load(folder)
    assert translator.perplexity(LINES, LINES) == pytest.approx(len(translator.target), rel=1e-5)
    save_file({name: tensor + np.float32("nan") for name, tensor in zeros.items()}, path)
    with pytest.raises(UserError, match="not finite"):
        scratchnmt.load(folder)
