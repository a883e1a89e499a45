"""Fine-tuning imported models: adapters, new characters and resuming."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import scratchnmt
from scratchnmt.errors import UserError
from scratchnmt.exchange.exporting import export_model
from scratchnmt.exchange.importing import import_model
from scratchnmt.storage.folder import read_metadata, read_weights
from scratchnmt.text.ids import UNK

load = partial(scratchnmt.load, kernels="numpy")
PUBLISHED = Path(__file__).parents[1] / "data" / "published"
SOURCES = ["Two cats.", "A dog runs.", "The old man.", "Señor waves."]
TARGETS = ["Ñandú 猫.", "Ein Hund ɨ.", "Der Mann.", "Er winkt."]


def tuned(tmp_path, name, out="tuned", **flags):
    if not (parent := tmp_path / "parent").exists():
        import_model(str(PUBLISHED / name), parent, "en-de")
    for language, lines in ("en", SOURCES), ("de", TARGETS):
        (tmp_path / f"train.{language}").write_text("\n".join(lines), "utf-8")
        (tmp_path / f"dev.{language}").write_text(" ".join(lines[2:]), "utf-8")
    flags = {"max_steps": 4, "valid_every": 100, "select_by": "perplexity", "max_length": 5} | flags
    return scratchnmt.train(
        data=tmp_path, pair="en-de", init_from=parent, out=tmp_path / out, kernels="numpy", **flags
    )


@pytest.mark.parametrize(("name", "lora"), [("t5", 0), ("flan", 2), ("marian", 2)])
def test_new_characters_are_learnt_and_exported(name, lora, tmp_path):
    start = load(tuned(tmp_path, name, "start", max_steps=1, lr=1e-9, lora=lora))
    model = load(tuned(tmp_path, name, max_steps=20, lr=0.02, lora=lora))
    parent = read_metadata(tmp_path / "parent")
    assert UNK in parent.target.encode(TARGETS[0]) and UNK in parent.source.encode(SOURCES[3])
    assert [model.target.decode(model.target.encode(line)) for line in TARGETS] == TARGETS
    assert not any(UNK in model.source.encode(line) for line in SOURCES)
    assert model.source.encode("Two cats") == parent.source.encode("Two cats")
    assert model.metadata.origin == parent.origin
    assert model.perplexity(SOURCES, TARGETS) < 0.7 * start.perplexity(SOURCES, TARGETS)

    export_model(tmp_path / "tuned", "transformers", tmp_path / "theirs")
    import_model(str(tmp_path / "theirs"), tmp_path / "again", "en-de")
    again = load(tmp_path / "again")
    assert again.score(SOURCES, TARGETS) == pytest.approx(model.score(SOURCES, TARGETS), rel=1e-5)


def test_adapters_change_each_matrix_by_their_rank_and_are_merged(tmp_path):
    rows = []
    folder = tuned(tmp_path, "t5", lora=2, lr=0.05, progress=rows.append)
    before, after = read_weights(tmp_path / "parent"), read_weights(folder)
    assert before.keys() == after.keys()
    matrices = [name for name in before if name.endswith("weight") and ".f." in name]
    assert {np.linalg.matrix_rank(after[n] - before[n], tol=1e-5) for n in matrices} == {2}
    merged = load(folder).perplexity([" ".join(SOURCES[2:])], [" ".join(TARGETS[2:])])
    assert merged == pytest.approx(rows[-1]["dev_perplexity"], rel=1e-3)


def test_a_run_with_adapters_resumes_to_the_same_bits_without_its_parent(tmp_path):
    flags = {"lora": 2, "schedule": "plateau", "warmup": 0.0}
    whole = tuned(tmp_path, "marian", "whole", **flags)
    parts = tuned(tmp_path, "marian", "parts", max_steps=2, **flags)
    (tmp_path / "parent").rename(tmp_path / "gone")
    scratchnmt.train(out=parts, resume=True, max_steps=4, kernels="numpy")
    found = read_weights(parts)
    assert all(np.array_equal(found[name], tensor) for name, tensor in read_weights(whole).items())


def test_adapters_need_a_parent(tmp_path):
    with pytest.raises(UserError, match="--init-from"):
        scratchnmt.train(arch="t5", lora=2, out=tmp_path / "model")
