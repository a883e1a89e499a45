"""Back-translated pairs, and vocabularies that the user brings."""

import shutil

import pytest
import sentencepiece

import scratchnmt
from scratchnmt import UserError
from scratchnmt.storage.folder import read_metadata
from scratchnmt.text.ids import BOS
from scratchnmt.training.data.cache import read_cache
from tests.runs import as_flags, command, corpus, fluent, rows, settings, train


def test_synthetic_pairs_are_tagged_and_never_reach_dev(tmp_path):
    folder, text = tmp_path / "model", tmp_path / "more.de"
    files = corpus() / "train.en", corpus() / "train.de"
    new = ["null eins zwei drei vier", "fünf vier drei zwei eins"]
    text.write_text("\n".join([*new, "", new[0], files[1].read_text("utf-8")]), "utf-8")
    flags = settings(out=folder, data=None, pair="en-de", max_steps=1, with_model=fluent())
    words = "train", *as_flags(flags), "--train", *files, "--back-translate", text
    assert command(*words).exit_code == 0

    cache, model = read_cache(folder), read_metadata(folder)
    pairs = [(cache.train.source[i], cache.train.target[i]) for i in range(len(cache.train))]
    synthetic = [(s[1:], t) for s, t in pairs if s[0] == BOS]
    found = [(model.source.decode(s), model.target.decode(t)) for s, t in synthetic]
    assert found == list(zip(scratchnmt.load(fluent()).translate(new), new))
    assert len(pairs) + len(cache.dev_targets) == 202 and not set(new) & set(cache.dev_targets)
    shutil.rmtree(folder / "cache")
    assert rows(scratchnmt.train(out=folder, resume=True, max_steps=2))[-1]["step"] == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"with_model": None}, "go together"),
        ({"pair": "de-en"}, "needs a model from en into de"),
        ({}, "no line that the corpus lacks"),
    ],
)
def test_a_mistaken_back_translation_is_refused(tmp_path, change, message):
    flags = {"pair": "en-de", "with_model": fluent(), "back_translate": corpus() / "dev.de"}
    with pytest.raises(UserError, match=message):
        train(tmp_path, **flags | change)


def test_the_users_sentencepiece_models_cut_the_text(tmp_path):
    files = [tmp_path / "de.model", tmp_path / "en.model"]
    for file in files:  # with the library's own special ids, which are not ours
        sentencepiece.SentencePieceTrainer.train(
            input=corpus() / f"train.{file.stem}",
            model_prefix=file.with_suffix(""),
            model_type="bpe",
            vocab_size=25,
            self_test_sample_size=5,
            minloglevel=3,
        )
    unset = {"tokenizer": None, "vocab_size": None}
    model = read_metadata(train(tmp_path / "model", spm=files, max_steps=1, **unset))
    for tokenizer, file in zip((model.source, model.target), files):
        line = (corpus() / f"train.{file.stem}").read_text("utf-8").splitlines()[0]
        theirs = sentencepiece.SentencePieceProcessor(model_proto=file.read_bytes())
        assert tokenizer.pieces(tokenizer.encode(line)) == theirs.encode(line, out_type=str)
        assert tokenizer.decode(tokenizer.encode(line)) == line
        for private in corpus().parent.name.encode(), tmp_path.name.encode():
            assert private in file.read_bytes() and private not in tokenizer.to_bytes()
    with pytest.raises(UserError, match="Leave out --tokenizer"):
        train(tmp_path / "other", spm=files)
    with pytest.raises(UserError, match="not a SentencePiece model"):
        train(tmp_path / "other", spm=[__file__] * 2, **unset)
