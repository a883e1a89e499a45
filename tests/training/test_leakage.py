"""Nothing that is added to a corpus, or made from it, brings dev or test into training."""

import shutil
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scratchnmt
from scratchnmt.corpus.leakage import History
from scratchnmt.corpus.spec import data_spec
from scratchnmt.corpus.splits import Pairs, load_corpus
from scratchnmt.storage.folder import read_metadata
from scratchnmt.training.data import prepare
from scratchnmt.training.data.augment import joined
from scratchnmt.training.data.cache import read_cache
from tests.runs import as_flags, command, corpus, fluent, refusal, rows, train
from tests.runs import settings as flags_for

SPELLINGS = [
    str,
    str.upper,
    lambda line: unicodedata.normalize("NFD", line),
    lambda line: line.replace(" ", "  "),
    lambda line: line.replace(".", " !"),
    lambda line: f"Nun gut. {line}",
]
numbers = st.lists(st.integers(0, 59), min_size=1, max_size=12)
added = st.lists(st.tuples(st.integers(0, 59), st.sampled_from(SPELLINGS)), max_size=30)


def pairs(chosen, spell=str):
    return Pairs(
        [spell(f"Süße {n} Äpfel.") for n in chosen], [f"Sweet {n} apples." for n in chosen]
    )


def respelt(rows):
    """Only the source can give such a pair away."""
    sources = [spell(f"Süße {n} Äpfel.") for n, spell in rows]
    return Pairs(sources, [f"Other words {chr(65 + i) * 2}" for i in range(len(rows))])


def numbers_in(pairs):
    return {int(word) for line in pairs.source for word in line.split() if word.isdecimal()}


def write(folder, **splits):
    folder.mkdir()
    for name, split in splits.items():
        for language, lines in ("de", split.source), ("en", split.target):
            if lines:
                (folder / f"{name}.{language}").write_text("\n".join(lines), "utf-8")
    return str(folder)


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(numbers, st.booleans(), added, added, numbers, st.integers(1, 9))
def test_added_data_brings_no_dev_or_test_sentence(held, has_dev, second, made, earlier, seed):
    dev, test = pairs(held[1::2] * has_dev), pairs(held[::2])
    own = pairs([n for n in range(80) if n not in held])
    with tempfile.TemporaryDirectory() as root:
        first = write(Path(root, "a"), train=own, dev=dev, test=test)
        other = write(Path(root, "b"), train=respelt(second) + pairs([90]), test=pairs([70, 71]))
        spec = data_spec({"data": [first, other], "pair": "de-en"})
        history = History(test=pairs(earlier))
        found = load_corpus(spec, seed, history).with_synthetic(respelt(made))
    reserved = numbers_in(found.dev + test) | {70, 71, *earlier}
    assert not numbers_in(found.train) & reserved
    assert numbers_in(found.train) >= numbers_in(own + respelt(made)) - reserved


def test_joining_uses_each_training_pair_once_and_nothing_else():
    result = joined([([n], [-n]) for n in range(50)], 0.5, 4, np.random.default_rng(0))
    assert sorted(n for source, _ in result for n in source) == list(range(50))
    assert len(result) < 50 and all(target == [-n for n in source] for source, target in result)


def test_back_translation_leaves_out_the_test_set_and_own_overlap_is_reported(tmp_path):
    new = "null eins zwei drei vier"
    (text := tmp_path / "more.de").write_bytes((corpus() / "test.de").read_bytes() + new.encode())
    flags = flags_for(out=tmp_path / "model", pair="en-de", max_steps=1, with_model=fluent())
    report = command("train", *as_flags(flags), "--back-translate", text).stderr
    assert "1 of those read for training are synthetic" in report
    assert "shares a sentence with test" in report
    assert len(read_cache(tmp_path / "model").train) == 201


def test_fine_tuning_keeps_the_parents_dev_out_of_training_and_its_training_out_of_dev(tmp_path):
    data = write(tmp_path / "a", train=pairs(range(100)), test=pairs([200]))
    more = write(tmp_path / "b", train=pairs(range(201)))
    parent = train(tmp_path / "parent", data=data, max_steps=1, tokenizer="char")
    unset = dict.fromkeys(["embed_size", "hidden_size", "tokenizer", "vocab_size"])
    child = train(tmp_path / "child", data=more, init_from=parent, seed=2, max_steps=1, **unset)

    def splits(folder):
        cache, model = read_cache(folder), read_metadata(folder)
        trained = Pairs(cache.train.source.decoded(model.source), [])
        return numbers_in(trained), numbers_in(Pairs(cache.dev_sources, []))

    (old_train, old_dev), (new_train, new_dev) = splits(parent), splits(child)
    assert not new_train & (old_dev | {200}) and not new_dev & old_train and len(new_dev) == 10
    shutil.rmtree(child / "cache")
    assert rows(scratchnmt.train(out=child, resume=True, max_steps=2))[-1]["step"] == 2
    with pytest.raises(scratchnmt.UserError, match="Every pair is in the dev or test set"):
        only_test = write(tmp_path / "c", train=pairs([200]), dev=pairs([300]))
        train(tmp_path / "other", data=only_test, init_from=parent, **unset)


def test_mixed_forms_are_mended_but_a_run_that_began_with_them_resumes(tmp_path, monkeypatch):
    data = write(tmp_path / "a", train=pairs(range(30)) + pairs(range(30, 40), SPELLINGS[2]))
    spec = data_spec({"data": data, "pair": "de-en"})
    assert load_corpus(spec, 1).whole == pairs(range(40))
    with monkeypatch.context() as patch:
        patch.setattr(prepare, "load_corpus", lambda *_: load_corpus(spec, 1, as_read=True))
        folder = train(tmp_path / "model", data=data, max_steps=1)
    shutil.rmtree(folder / "cache")
    assert rows(scratchnmt.train(out=folder, resume=True, max_steps=2))[-1]["step"] == 2


def test_seeds_are_not_scored_on_pairs_that_one_of_them_trained_on(tmp_path):
    data = write(tmp_path / "a", train=pairs(range(100)))
    models = [train(tmp_path / str(n), data=data, seed=n, max_steps=1) for n in (1, 2)]
    for name in "compare", "evaluate":
        assert "held out" in refusal(name, *models, "--data", data, "--split", "dev")
