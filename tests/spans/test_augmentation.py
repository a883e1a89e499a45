import re
from functools import cache

import numpy as np
import pytest

from scratchnmt.spans import lexicon
from scratchnmt.spans.augmentation import SlotAugmentation
from scratchnmt.text.alignment import align
from scratchnmt.text.encoded import Sentences, encode_pairs
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.slots import SLOTS
from scratchnmt.text.tokenizers import KINDS
from tests.prose import DOES, MANY, MONTHS, WHAT, WHO, prose, tokenizers


@cache
def variation(source="zh", kind="char"):
    both = tokenizers(source, kind)
    return SlotAugmentation(encode_pairs(prose(source), *both, 100)[0], *both)


def texts(pairs, source="zh", kind="char"):
    s, t = tokenizers(source, kind)
    return [(s.decode(pairs.source[i]), t.decode(pairs.target[i])) for i in range(len(pairs))]


def test_words_are_aligned_across_a_change_of_order_and_of_number():
    words = {1: [11], 2: [12], 3: [13, 14], 4: [15], 5: [16]}
    sources = [[a, b] for a in words for b in words if a != b]
    targets = [words[b] + words[a] for a, b in sources]
    source, target = Sentences.of(sources), Sentences.of(targets)
    links = align(source, target)
    assert len(links.source) == 2 * len(sources)
    for (a, b), (c, d) in zip(*links):
        assert b == a + 1 and target.ids[c:d].tolist() == words[source.ids[a]]


def right_kind(word):
    if word in dict(MANY):
        return "number"
    return "name" if word in ("Tom", "Mary", *MONTHS) else "word"


def test_a_slot_replaces_a_word_and_its_translation():
    originals, right = texts(variation().pairs), dict(WHO + DOES + MANY + WHAT) | MONTHS
    replaced = []
    for seed in range(5):
        varied = texts(variation().apply(np.random.default_rng(seed)))
        for new, old in zip(varied, originals):
            if len(re.findall("<", new[0])) == 1 and "<mark" not in new[0]:
                patterns = (re.sub(r" ?<\w+> ?", "(.*?) ?", side) + "。?$" for side in new)
                zh, en = (re.match(p, side)[1].strip() for p, side in zip(patterns, old))
                kind = re.search("<([a-z]+)", new[0])[1]
                replaced.append((right.get(en) == zh, kind == right_kind(en)))
    assert len(replaced) > 300 and (np.mean(replaced, axis=0) > 0.9).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("source", ["zh", "en"])
def test_both_sides_get_the_same_slots_once_each(source, kind):
    pairs = variation(source, kind).apply(np.random.default_rng(0))
    used = 0
    for row in range(len(pairs)):
        left, right = (
            [i for i in side[row] if i in SLOTS] for side in (pairs.source, pairs.target)
        )
        assert sorted(left) == sorted(set(right)) == sorted(right) and len(pairs.source[row])
        used += len(left)
    assert used


def test_an_epoch_follows_from_its_seed_and_leaves_the_corpus_alone():
    before = texts(variation().pairs)
    a, b, c = (texts(variation().apply(np.random.default_rng(seed))) for seed in (1, 1, 2))
    assert a == b != c and texts(variation().pairs) == before
    sentences, words = a[: len(before)], a[len(before) :]
    assert 0.08 < np.mean([not zh.endswith("。") for zh, _ in sentences]) < 0.25
    assert all(en.endswith(".") or en.endswith(">") for _, en in sentences)
    assert ("猫", "cats") in words or ("狗", "dogs") in words


def test_a_large_corpus_is_aligned_in_part(monkeypatch):
    monkeypatch.setattr(lexicon, "MOST_CELLS", 10_000)
    part = SlotAugmentation(variation().pairs, *tokenizers("zh", "char"))
    assert 0.1 < part.lexicon.share < 0.5
    assert np.isin(part.apply(np.random.default_rng(0)).target.ids, SLOTS).any()


@pytest.mark.parametrize("pair", [("猫", "cats"), ("。", "."), ("汤姆有猫。", "Tom has cats.")])
def test_one_pair_is_enough(pair):
    both = tokenizers("zh", "bpe")
    pairs, _ = encode_pairs(Pairs(*zip(pair)), *both, 100)
    assert len(SlotAugmentation(pairs, *both).apply(np.random.default_rng(0))) == 1
