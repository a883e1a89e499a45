"""Several corpora, pairs in memory and synthetic pairs."""

import json

import pytest

from scratchnmt.corpus import reading
from scratchnmt.corpus.spec import data_spec, recorded
from scratchnmt.corpus.splits import DataSpec, Pairs, load_corpus, quick_fingerprint
from scratchnmt.errors import UserError


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    texts = {
        "a.tsv": "en\tde\n" + "".join(f"a{i}\tA{i}\n" for i in range(30)),
        "b.csv": "de,en\n" + "".join(f"B{i},b{i}\n" for i in range(10)),
        "c.en": "c\n",
        "c.de": "C\n",
        **{f"folder/{n}.{x}": f"{n} {x}\n" for n in ("train", "dev") for x in ("en", "de")},
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)


def test_corpora_are_joined_in_the_direction_of_the_first(files):
    corpus = load_corpus(data_spec({"data": ["a.tsv", "b.csv"], "train": ["c.en", "c.de"]}), 1)
    assert (len(corpus.train), len(corpus.dev), corpus.languages) == (39, 2, ("en", "de"))
    assert [line.upper() for line in corpus.whole.source] == corpus.whole.target


def test_a_dev_split_of_any_corpus_serves_all_and_the_flag_beats_it(files):
    settings = {"data": ["a.tsv", "folder"], "pair": "en-de"}
    corpus = load_corpus(data_spec(settings), 1)
    assert (len(corpus.train), corpus.dev.source) == (31, ["dev en"])
    assert load_corpus(data_spec(settings | {"dev": ["c.en", "c.de"]}), 1).dev.source == ["c"]


def test_mistakes(files):
    for settings, message in [
        ({"data": ["a.tsv", "a.tsv"]}, "named twice"),
        ({"data": "a.tsv", "train": ["c.de", "c.en"]}, "earlier corpus is en to de"),
        ({"pairs": ["ab"]}, "Item 1 of pairs"),
        ({"pairs": [("a", "b"), ("c", None)]}, "Item 2 of pairs"),
        ({"pairs": []}, "no usable pairs"),
    ]:
        with pytest.raises(UserError, match=message):
            load_corpus(data_spec(settings), 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"data": "a.tsv", "columns": "de,en"},
        {"data": ["a.tsv", "b.csv"], "train": [["c.en", "c.de"]]},
        {"pairs": [("x", "y")], "data": "a.tsv"},
    ],
)
def test_a_record_names_the_same_data_from_anywhere(files, monkeypatch, settings):
    spec = data_spec(settings)
    record, fingerprint = json.loads(json.dumps(spec.record())), quick_fingerprint(spec)
    monkeypatch.chdir("folder")
    again = data_spec(recorded(record))
    assert (again.record(), quick_fingerprint(again)) == (record, fingerprint)


def test_pairs_in_memory_are_read_as_a_table_is(files):
    rows = [(f"a{i}", f"A{i}") for i in range(30)]
    spec = data_spec({"pairs": iter(rows)})
    assert load_corpus(spec, 1).fingerprint() == load_corpus(DataSpec("a.tsv"), 1).fingerprint()
    assert quick_fingerprint(spec) != quick_fingerprint(data_spec({"pairs": rows[1:]}))
    with pytest.raises(UserError, match="same pairs"):
        load_corpus(data_spec(recorded(spec.record())), 1)


def test_synthetic_pairs_stay_out_of_dev_and_dev_out_of_them(files):
    real = load_corpus(DataSpec("a.tsv"), 2)
    corpus = real.with_synthetic(Pairs(["x", "y", ""], ["X", real.dev.target[0], "Z"]))
    assert (corpus.train, corpus.dev) == (real.train + Pairs(["x"], ["X"]), real.dev)
    assert corpus.vocabulary_text == real.vocabulary_text + Pairs(["x"], ["X"])
    assert corpus.dropped.total() == 2 and not real.dropped


def test_a_corpus_too_large_for_memory_is_named(files, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(reading, "read_table", exhausted)
    with pytest.raises(UserError, match=r"reading a\.tsv.*a part of it"):
        load_corpus(DataSpec("a.tsv"), 1)
