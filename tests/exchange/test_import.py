"""Imported models against transformers' numbers, which benchmarks/published_fixtures.py stored."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import scratchnmt
from scratchnmt.backend import CPU
from scratchnmt.errors import UserError
from scratchnmt.exchange.exporting import export_model
from scratchnmt.exchange.hub import Repository, read_floats
from scratchnmt.exchange.importing import FAMILIES, import_model
from scratchnmt.layers import Weights
from scratchnmt.models import Loss, build_model
from scratchnmt.storage.folder import read_metadata, read_weights
from scratchnmt.text.batches import make_batch
from tests.runs import command, trained

PUBLISHED = Path(__file__).parents[1] / "data" / "published"
each = pytest.mark.parametrize("name", ["t5", "flan", "marian"])


def expected(name):
    return json.loads((PUBLISHED / name / "expected.json").read_text("utf-8"))


def imported(source, out, pair="en-de", **flags):
    import_model(str(source), out, pair, **flags)
    return scratchnmt.load(out, kernels="numpy")


def copy_with(tmp_path, name, **changes):
    folder = shutil.copytree(PUBLISHED / name, tmp_path / "theirs")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder


@each
def test_pieces_and_scores_are_those_of_transformers(name, tmp_path):
    model = imported(PUBLISHED / name, tmp_path / "model")
    for case in expected(name):
        source, target = case["pair"]
        assert model.source.pieces(model.source.encode(source)) == case["pieces"][0]
        assert [*model.target.pieces(model.target.encode(target)), "</s>"] == case["pieces"][1]
        assert model.target.decode(model.target.encode(target)) == target
        assert model.score([source], [target]) == pytest.approx([case["score"]], rel=1e-5)


def gradient_errors(name, out):
    """By tensor. Their gradients are brought into our layout as their weights were."""
    metadata, files = (
        import_model(str(PUBLISHED / name), out, "en-de"),
        Repository(str(PUBLISHED / name)),
    )
    config = files.settings("config.json")
    family = FAMILIES[config["model_type"]]
    vocabularies = family.vocabularies(files, config)
    values = {key: tensor.astype(np.float64) for key, tensor in files.tensors().items()}
    _, theirs = family.read(
        config, load_file(files.folder / "gradients.safetensors"), *vocabularies
    )
    if family.arch == "t5":
        theirs["source_words.embedding.weight"] *= config["d_model"]  # (38.5), and undo the import
    sources, targets = zip(*(case["pair"] for case in expected(name)))
    batch = make_batch(metadata.source.encode_all(sources), metadata.target.encode_all(targets))
    with CPU.active():
        loss = Loss(model := build_model(metadata.model))
        Weights(model, np.float64).load(family.read(config, values, *vocabularies)[1])
        losses, cache = loss.forward(batch, None)
        loss.backward(np.ones_like(losses), cache)
    errors = {}
    for path, parameter in model.parameters().items():
        first = family.arch == "marian" and len(parameter.grad) == len(metadata.target)  # our <pad>
        errors[path] = (
            abs(parameter.grad - theirs[path])[first:].max() / abs(theirs[path][first:]).max()
        )
    return errors


@each
def test_every_gradient_is_pytorchs(name, tmp_path):
    assert max(gradient_errors(name, tmp_path / "model").values()) < 1e-6


@each
def test_export_gives_back_what_was_imported(name, tmp_path):
    first = imported(PUBLISHED / name, tmp_path / "first")
    export_model(tmp_path / "first", "transformers", tmp_path / "theirs")
    second = imported(tmp_path / "theirs", tmp_path / "second")
    assert first.source.to_bytes() == second.source.to_bytes()
    before, after = read_weights(tmp_path / "first"), read_weights(tmp_path / "second")
    assert before.keys() == after.keys()
    assert all(np.allclose(before[key], after[key], rtol=1e-6, atol=0) for key in before)
    original, written = (
        load_file(f / "model.safetensors") for f in (PUBLISHED / name, tmp_path / "theirs")
    )
    assert written.keys() <= original.keys()
    if name != "marian":  # which gains a row
        assert all(np.allclose(original[key], written[key], rtol=1e-6, atol=0) for key in written)


def test_export_replaces_nothing_unasked(tmp_path):
    imported(PUBLISHED / "t5", model := tmp_path / "model")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "README.md").write_text("mine")
    (tmp_path / "out" / "tokenizer.json").write_text("of another model")
    with pytest.raises(UserError, match="--overwrite"):
        export_model(model, "transformers", tmp_path / "out")
    with pytest.raises(UserError, match="holds a scratchnmt model"):
        export_model(model, "transformers", model, overwrite=True)
    export_model(model, "transformers", tmp_path / "out", overwrite=True)
    assert (tmp_path / "out" / "README.md").read_text() == "mine"
    assert not (tmp_path / "out" / "tokenizer.json").exists()


@each
def test_ctranslate2_writes_the_same_greedy_pieces(name, tmp_path):
    library = pytest.importorskip("ctranslate2")
    model = imported(PUBLISHED / name, tmp_path / "model")
    export_model(tmp_path / "model", "ctranslate2", tmp_path / "out")
    translator = library.Translator(str(tmp_path / "out"))
    for case in expected(name):
        ((ours,),) = model.n_best(case["pair"][:1], 1, beam_size=1, max_length=20, raw=True)
        flags = {"beam_size": 1, "max_decoding_length": 20, "disable_unk": True}
        (found,) = translator.translate_batch([case["pieces"][0][:-1]], **flags)
        assert found.hypotheses == [ours.pieces]


@pytest.mark.parametrize("rotary", [False, True])
def test_ctranslate2_scores_our_transformer_as_we_do(rotary, tmp_path):
    library = pytest.importorskip("ctranslate2")
    folder = trained(arch="transformer", embed_size=16, heads=2, rotary=rotary, tokenizer="bpe")
    export_model(folder, "ctranslate2", tmp_path / "out")
    model, pair = scratchnmt.load(folder), ("eins zwei drei vier", "one two three four")
    sides = zip((model.source, model.target), pair)
    pieces = [[tokenizer.pieces(tokenizer.encode(text))] for tokenizer, text in sides]
    (found,) = library.Translator(str(tmp_path / "out")).score_batch(*pieces)
    assert [sum(found.log_probs)] == pytest.approx(model.score(pair[:1], pair[1:]), abs=1e-4)


def test_the_pair_chooses_the_prompt_or_the_tag(tmp_path):
    source = imported(PUBLISHED / "marian", tmp_path / "a", "en-fr").source
    assert source.pieces(source.encode("Two"))[0] == ">>fra<<"
    assert source.pieces(source.encode(">>deu<< Two"))[0] == ">>deu<<"
    assert source.encode(">>deu<< Two")[1:] == source.encode("Two")[1:]
    assert imported(PUBLISHED / "t5", tmp_path / "b", "en-fr", prefix="x: ").source.prefix == "x: "
    for name, pair, cure in (
        ("t5", "en-fr", "en-de"),
        ("t5", None, "en-de"),
        ("marian", "en-zh", "deu, fra"),
    ):
        with pytest.raises(UserError, match=cure):
            imported(PUBLISHED / name, tmp_path / "c", pair)
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("t5", {"model_type": "m2m_100"}, "is m2m_100, and only t5, mt5, marian"),
        ("t5", {"feed_forward_proj": "gated-silu"}, "gated-silu"),
        ("t5", {"d_ff": 7}, "do not fit config.json"),
        ("t5", {"num_layers": 3}, "lacks 'encoder.block.2"),
        ("t5", {"num_layers": 1}, "encoder.block.1"),
        ("t5", {"vocab_size": 500}, "500 pieces have"),
        ("marian", {"activation_function": "gelu"}, "gelu"),
        ("marian", {"decoder_ffn_dim": 9}, "decoder_ffn_dim"),
    ],
)
def test_what_cannot_be_imported_is_named(name, changes, message, tmp_path):
    with pytest.raises(UserError, match=message):
        imported(copy_with(tmp_path, name, **changes), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_pickle_is_not_loaded_and_their_folder_is_no_model(tmp_path):
    folder = copy_with(tmp_path, "marian")
    with pytest.raises(UserError, match="scratchnmt import"):
        scratchnmt.load(folder)
    with pytest.raises(UserError, match="would be replaced"):
        imported(folder, folder, overwrite=True)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"(?s)pickle.*python -c"):
        imported(folder, tmp_path / "model")


def test_the_hubs_converted_weights_are_used_and_the_origin_is_kept(tmp_path, monkeypatch):
    main = shutil.copytree(PUBLISHED / "marian", tmp_path / "snapshots" / "abc123")
    (main / "model.safetensors").unlink()
    (main / "README.md").write_text("---\nlicense: cc-by-4.0\n---\n")
    (converted := tmp_path / "converted").mkdir()
    shutil.copy(PUBLISHED / "marian" / "model.safetensors", converted)
    offers = {"SFconvertbot": [SimpleNamespace(git_reference="refs/pr/4")]}
    hub = SimpleNamespace(
        snapshot_download=lambda name, revision, **_: {None: main, "refs/pr/4": converted}[
            revision
        ],
        HfApi=lambda: SimpleNamespace(get_repo_discussions=lambda name, author: offers[author]),
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    imported("someone/opus", tmp_path / "model")
    origin = read_metadata(tmp_path / "model").origin
    assert origin == {"name": "someone/opus", "revision": "abc123", "licence": "cc-by-4.0"}


def test_bfloat16_is_widened(tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"x": np.array([0x3FC0, 0xC000], np.uint16)}, path)
    data = path.read_bytes()
    header = data[8:-4].replace(b"U16", b"BF16")
    path.write_bytes(len(header).to_bytes(8, "little") + header + data[-4:])
    assert read_floats(path)["x"].tolist() == [1.5, -2.0]


@each
def test_an_imported_model_is_explained_and_packed(name, tmp_path):
    model = imported(PUBLISHED / name, folder := tmp_path / "model")
    page, packed = tmp_path / "page.html", tmp_path / "model.zip"
    command("explain", folder, "Two cats", "--target", "Zwei", "--max-length", "4", "-o", page)
    own = {
        "t5": "RelativeAttention.forward",
        "flan": "GatedFeedForward",
        "marian": "PostNormSublayer",
    }
    assert own[name] in page.read_text("utf-8")
    command("pack", folder, "-o", packed)
    again = scratchnmt.load(packed, kernels="numpy")
    assert again.metadata.origin == model.metadata.origin
    assert again.score(["Two"], ["Zwei"]) == model.score(["Two"], ["Zwei"])
