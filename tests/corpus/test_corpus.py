import gzip
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnmt.corpus.splits import (
    DataSpec,
    Pairs,
    load_corpus,
    load_split,
    quick_fingerprint,
    read_aligned,
)
from scratchnmt.errors import UserError
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.pairs import hold_out

FILES = {
    "train.zh": "一\n\n三\u2028三\n四\n",
    "train.en": "one\ntwo\nthree\tthree\n" + "x" * (MAX_LINE_CHARS + 1),
    "valid.zh": "五\n",
    "valid.en": "five\n",
    "test.zh": "六\n\n",
    "test.en": " six \nseven\n",
}
TRAIN = Pairs(["一", "三\u2028三"], ["one", "three\tthree"])


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_bytes(text.encode())
    return folder


def test_a_folder_drops_pairs_whole(folder):
    corpus = load_corpus(DataSpec(str(folder), "zh-en"), 1)
    assert (corpus.train, corpus.dev) == (TRAIN, Pairs(["五"], ["five"]))
    assert corpus.dropped == {"empty side": 1, "overlong line": 1}
    assert load_corpus(DataSpec(str(folder), "en-zh"), 1).train.source == TRAIN.target


def test_every_form_gives_the_same_corpus(folder, tmp_path):
    expected = load_corpus(DataSpec(str(folder), "zh-en"), 1)
    train, dev = ((f"{folder}/{n}.zh", f"{folder}/{n}.en") for n in ("train", "valid"))
    named = load_corpus(DataSpec(train=train, dev=dev), 1)
    assert (named.fingerprint(), named.languages) == (expected.fingerprint(), ("zh", "en"))
    for path in list(folder.iterdir()):
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    archive = shutil.make_archive(str(tmp_path / "all"), "zip", tmp_path, "corpus")
    for data in (str(folder), archive):
        assert load_corpus(DataSpec(data, "zh-en"), 1).fingerprint() == expected.fingerprint()


def test_references_come_as_they_are(folder):
    expected = Pairs(["六", ""], [" six ", "seven"])
    assert load_split(DataSpec(str(folder), "zh-en"), "test", 1) == expected
    assert read_aligned(folder / "test.zh", folder / "test.en", None) == expected


def test_unequal_files_are_refused_with_both_counts(folder):
    with pytest.raises(UserError, match=r"has 4 lines.*has 2"):
        read_aligned(folder / "train.zh", folder / "test.en", None)


def test_blank_lines_after_the_end_shift_nothing(folder, caplog):
    (folder / "valid.en").write_bytes(b"five\n\n \n")
    assert read_aligned(folder / "valid.zh", folder / "valid.en") == Pairs(["五"], ["five"])
    assert "has 3" in caplog.text


def test_swapped_sides_get_a_warning(folder, caplog):
    load_corpus(DataSpec(pair="zh-en", train=(f"{folder}/train.en", f"{folder}/train.zh")), 1)
    assert "other side" in caplog.text


def test_mistaken_flags_name_the_cure(folder):
    for spec, cure in [
        (DataSpec(str(folder)), "--pair zh-en"),
        (DataSpec(str(folder), "de-en"), "--pair zh-en"),
        (DataSpec(str(folder), "zh"), "source-target"),
        (DataSpec(str(folder), "zh-en", columns="1,2"), "applies to a table"),
        (DataSpec(str(folder.parent), "zh-en"), "--train"),
        (DataSpec(str(folder / "missing")), "--data takes"),
        (DataSpec(pair="de-en"), "--data"),
    ]:
        with pytest.raises(UserError, match=cure):
            load_corpus(spec, 1)


def test_fingerprints_follow_the_text_not_the_path(folder, tmp_path):
    spec = DataSpec(str(folder), "zh-en")
    quick, full = quick_fingerprint(spec), load_corpus(spec, 1).fingerprint()
    moved = replace(spec, data=str(shutil.copytree(folder, tmp_path / "moved")))
    assert quick_fingerprint(moved) == quick != quick_fingerprint(replace(spec, pair="en-zh"))
    (folder / "valid.en").write_bytes(b"5\n")
    assert quick_fingerprint(spec) != quick
    changed = load_corpus(spec, 1).fingerprint()
    assert [name for name in full if changed[name] != full[name]] == ["dev target"]


def test_a_dev_set_is_held_out_by_seed(tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f"s{i // 2}\tt{i}\n" for i in range(400)))
    spec = DataSpec(str(tmp_path / "a.tsv"), "en-en")
    corpus = load_corpus(spec, 1)
    assert (len(corpus.train), len(corpus.dev), corpus.first_pair) == (380, 20, ("s0", "t0"))
    assert load_split(spec, "dev", 1) == corpus.dev != load_split(spec, "dev", 2)
    assert load_split(spec, "train", 1) == corpus.train
    with pytest.raises(UserError, match="--split dev"):
        load_split(spec, "test", 1)


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=40))
def test_a_held_out_set_shares_no_sentence(numbers):
    source, target = ([str(n) for n in side] for side in zip(*numbers))
    train, dev = hold_out(Pairs(source, target), 1)
    assert len(train) + len(dev) == len(numbers) and len(train) > 0
    assert {*train.source, *train.target}.isdisjoint({*dev.source, *dev.target})


def test_a_corpus_too_small_to_split_validates_on_itself(tmp_path, caplog):
    (tmp_path / "a.tsv").write_text("a\tb\n")
    corpus = load_corpus(DataSpec(str(tmp_path / "a.tsv")), 1)
    assert corpus.dev == corpus.train and "--dev" in caplog.text


def test_the_demo_has_one_translation_for_each_sentence():
    splits = [load_split(DataSpec(), split, 1) for split in ("train", "dev", "test")]
    assert [len(pairs) for pairs in splits] == [8000, 200, 300]
    assert len({line for pairs in splits for line in (*pairs.source, *pairs.target)}) == 17_000
    assert load_corpus(DataSpec("demo", "en-zh"), 2).train.source == splits[0].target
