"""The defaults that follow the corpus, each epoch's variations, and the search chosen on dev."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from scratchnmt.corpus.splits import Corpus, Pairs
from scratchnmt.models import Luong
from scratchnmt.options import Options
from scratchnmt.storage.folder import SearchDefaults, read_metadata
from scratchnmt.text.tokenizers import train_tokenizer
from scratchnmt.training.config.presets import SMALL
from scratchnmt.training.config.sizing import defaults_for
from scratchnmt.training.data.augment import joined, with_words_to_copy
from scratchnmt.training.data.cache import TrainingData
from scratchnmt.training.monitoring.search_tuning import tune_search
from tests.runs import command, corpus

LATIN, HANZI = "abcdefghijklmnop", "".join(map(chr, range(0x4E00, 0x4E00 + 1500)))


def text(count, letters=LATIN, words=6):
    rng = random.Random(count)
    vocabulary = ["".join(rng.choices(letters, k=4)) for _ in range(2000)]
    return [" ".join(rng.choices(vocabulary, k=words)) for _ in range(count)]


def fitted(count, source=LATIN, dev_words=6, **given):
    dev = Pairs(text(20, source, dev_words), text(20, LATIN, dev_words))
    pairs = Corpus(Pairs(text(count, source), text(count)[::-1]), dev, ("a", "b"), "")
    return defaults_for(pairs, Luong, Options(**SMALL), given, "cpu")


def test_less_text_gets_a_smaller_vocabulary_and_more_regularisation():
    tiny, small = fitted(1000), fitted(15_000)
    assert tiny["vocab_size"] < small["vocab_size"] < 4000
    assert tiny["consistency"] and "consistency" not in small
    assert not fitted(21_000).keys() & {"joint_vocab", "tune_search", "hidden_size"}


def test_only_sides_in_one_script_share_a_vocabulary():
    assert fitted(1000)["share_embeddings"] and fitted(1000)["copy_words"]
    apart = fitted(1000, HANZI)
    assert not apart.keys() & {"joint_vocab", "share_embeddings", "copy_words"}
    alphabet = len(set("".join(text(1000, HANZI))))
    assert alphabet + 100 > apart["source_vocab_size"] > alphabet > apart["vocab_size"]


def test_text_to_be_corrected_is_not_taught_to_copy_odd_words():
    same = Pairs(text(1000), text(1000))
    chosen = defaults_for(Corpus(same, same, ("a", "b"), ""), Luong, Options(**SMALL), {}, "cpu")
    assert chosen["joint_vocab"] and "copy_words" not in chosen


def test_pairs_are_joined_if_dev_is_longer():
    assert "join_pairs" in fitted(1000, dev_words=12) and "join_pairs" not in fitted(1000)


@pytest.mark.parametrize(
    ("given", "gone"),
    [
        ({"joint_vocab": False}, "share_embeddings"),
        ({"source_vocab_size": 500}, "joint_vocab"),
        ({"spm": ["a", "b"]}, "copy_words"),
        ({"length_penalty": 0.5}, "tune_search"),
        ({"hidden_size": 1024}, "lr"),
    ],
)
def test_what_would_clash_with_a_flag_is_left_out(given, gone):
    assert gone in fitted(1000) and gone not in fitted(1000, **given)


def test_a_run_prints_what_was_chosen_and_a_flag_beats_it(tmp_path):
    words = "--data", corpus(), "--pair", "de-en", "--max-steps", 1, "--hidden-size", 8
    result = command("train", *words, "--embed-size", 8, "--out", tmp_path / "model")
    (chosen,) = (line for line in result.stderr.splitlines() if "for this corpus" in line)
    assert "--joint-vocab" in chosen and "--hidden-size" not in chosen
    model = read_metadata(tmp_path / "model").model
    assert model.hidden_size == 8 and model.own["share_embeddings"]


def test_a_made_up_word_is_the_same_on_both_sides():
    sources, targets = text(50), text(50, "qrstuvwxyz")
    tokenizer = train_tokenizer(sources + targets, "bpe", 400, role="target")
    rows = list(zip(tokenizer.encode_all(sources), tokenizer.encode_all(targets)))
    changed = with_words_to_copy(rows, tokenizer, 0.5, np.random.default_rng(0))
    added = []
    for row, source, target in zip(changed, sources, targets, strict=True):
        left, right = (tokenizer.decode(ids).split() for ids in row)
        words = [word for word in right if word[0] in LATIN]
        assert [word for word in right if word not in words] == target.split()
        assert sorted(left) == sorted(source.split() + words)
        added += words
    assert 25 < len(added) < 75 and len(set(added) - set(" ".join(sources).split())) > 20


def test_joining_keeps_every_piece_beside_its_translation():
    rows = [([n] * 2, [-n] * 3) for n in range(100)]
    result = joined(rows, 0.5, 9, np.random.default_rng(0))
    assert {len(target) for _, target in result} == {3, 6, 9}
    assert all([-n for n in source[::2]] == target[::3] for source, target in result)
    assert sorted(n for source, _ in result for n in source[::2]) == list(range(100))


@pytest.mark.parametrize("faulty", [False, True])
def test_the_search_changes_only_for_a_model_that_gains(faulty):
    def translate(lines, length_penalty, no_repeat_ngram, warn):
        if not faulty:
            return lines
        if not no_repeat_ngram:
            return [line[:14] * 3 for line in lines]
        return [(2 * line)[: int(len(line) * length_penalty / 1.5)] for line in lines]

    model = SimpleNamespace(translate=translate, metadata=SimpleNamespace(search=SearchDefaults()))
    search = tune_search(model, TrainingData(None, text(5), text(5)))
    assert (search.length_penalty, search.no_repeat_ngram) == ((1.5, 3) if faulty else (1, 0))
