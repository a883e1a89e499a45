import os

import numpy as np
import pytest

from scratchnmt.corpus.report import describe
from scratchnmt.corpus.splits import Corpus, DataSpec, Pairs, load_split
from scratchnmt.text.encoded import encode_pairs, load_encoded, resample, save_encoded
from scratchnmt.text.tokenizers import KINDS, train_tokenizer

PAIRS = load_split(DataSpec(), "test", 1)


def prepare(kind="bpe", pairs=PAIRS, max_length=100):
    source = train_tokenizer(PAIRS.source, kind, 400, role="source", seed=1)
    target = train_tokenizer(PAIRS.target, kind, 600, role="target", seed=1)
    return (source, target), *encode_pairs(pairs, source, target, max_length)


def test_long_and_empty_pairs_are_dropped_whole():
    pairs = Pairs(["我", "\x00", "我", "他"], ["I", "I", "I " * 9, "He"])
    (source, target), encoded, dropped = prepare(pairs=pairs, max_length=8)
    assert [source.decode(ids) for ids in encoded.source] == ["我", "他"]
    assert [target.decode(ids) for ids in encoded.target] == ["I", "He"]
    assert dropped == {"no pieces": 1, "over 8 pieces (--max-train-length)": 1}


@pytest.mark.parametrize("pairs", [PAIRS, Pairs([], [])])
def test_saved_pairs_are_mapped_back(tmp_path, pairs):
    _, encoded, _ = prepare(pairs=pairs)
    save_encoded(encoded, tmp_path, "train")
    loaded = load_encoded(tmp_path, "train")
    assert len(loaded) == len(pairs) and not loaded.source.ids.flags.owndata
    assert np.array_equal(loaded.source.ids, encoded.source.ids)
    assert np.array_equal(loaded.target.lengths, encoded.target.lengths)
    assert loaded.source.ids.itemsize + loaded.source.offsets.itemsize <= 8


@pytest.mark.skipif(os.name == "nt", reason="Windows lets no mapped file be rewritten.")
def test_damaged_files_are_noticed(tmp_path):
    save_encoded(prepare()[1], tmp_path, "train")
    for path in sorted(tmp_path.iterdir()):
        data = path.read_bytes()
        for damaged in (
            b"",
            data[:40],
            data[:-4],
            data.replace(b"}", b"(", 1),
            data[:-1] + b"\xff",
        ):
            path.write_bytes(damaged)
            with pytest.raises(ValueError):
                load_encoded(tmp_path, "train")
        path.write_bytes(data)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rate", [0.0, 0.3, 1.0])
def test_resampling_spells_the_same_text(kind, rate):
    (source, target), encoded, _ = prepare(kind)
    sampled = resample(encoded, source, target, rate, 5)
    assert list(map(source.decode, sampled.source)) == list(map(source.decode, encoded.source))
    assert list(map(target.decode, sampled.target)) == PAIRS.target


def test_resampling_follows_its_rate_and_seed():
    tokenizers, encoded, _ = prepare()
    first, again, other = (resample(encoded, *tokenizers, 0.2, seed) for seed in (1, 1, 2))
    assert first.target.ids.tolist() == again.target.ids.tolist() != other.target.ids.tolist()
    assert 1.1 < len(first.target.ids) / len(encoded.target.ids) < 1.2


def test_the_report_shows_what_was_read():
    tokenizers, encoded, dropped = prepare()
    corpus = Corpus(PAIRS, Pairs([PAIRS.source[3], "龘"], ["a", "b"]), ("zh", "en"), "sample")
    corpus.dropped["empty side"] = 2
    report = "\n".join(describe(corpus, encoded, dropped, *tokenizers))
    for fact in (PAIRS.source[0], PAIRS.target[0], "300 for training", "empty side: 2", "1 of 2"):
        assert fact in report
    assert report.count(" 0.00% of dev unknown") == 1
