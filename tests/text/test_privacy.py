"""A packed model lists nothing that is rare in its corpus."""

import random
import zlib

import pytest

from scratchnmt.storage.folder import read_metadata
from scratchnmt.text.privacy import private_pieces
from scratchnmt.text.tokenizer_base import BYTE_PIECES, SPECIAL_PIECES
from tests.runs import command, refusal, train
from tests.storage.test_migration import MODEL

ALPHABETS = {"zh": "的一是不了人我在有他这中大来上国", "th": "กขคงจชดตทนบปพมยร", "en": "abcdefghij"}


def sentences(language, count=60):
    """Each has a common word and two rare ones. The first comes again with other punctuation."""
    rng, space = random.Random(language), " " * (language == "en")
    words = ["".join(rng.choices(ALPHABETS[language], k=4)) for _ in range(2 * count + 3)]
    lines = [space.join([words[n % 3], *words[2 * n + 3 : 2 * n + 5]]) for n in range(count)]
    return lines + [lines[0] + "!" * n for n in range(1, 8)]


def trained(folder, source, **options):
    pairs = list(zip(sentences(source), sentences("zh" if source == "en" else "en")))
    pair = "en-zh" if source == "en" else f"{source}-en"
    options = {"preset": "small", "vocab_size": 2000, "max_steps": 1} | options
    return train(folder, data=None, pairs=pairs, pair=pair, **options)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("zh", {"tokenizer": "bpe", "preset": "best"}),
        ("th", {"tokenizer": "unigram", "preset": "course"}),
        ("en", {"tokenizer": "bpe", "joint_vocab": True}),
    ],
)
def test_every_listed_piece_and_word_is_in_five_sentences(source, options, tmp_path):
    folder = trained(tmp_path / "model", source, **options)
    assert command("pack", folder, "-o", tmp_path / "packed.zip").exit_code == 0
    packed = read_metadata(tmp_path / "packed.zip")
    lines = ["▁" + s.replace(" ", "▁") for name in ALPHABETS for s in sentences(name)[:60]]
    for side in packed.source, packed.target:
        pieces = getattr(side, "inner", side).table.keys() - {*SPECIAL_PIECES, *BYTE_PIECES}
        several = [piece for piece in pieces if len(piece.lstrip("▁")) > 1]
        assert several and all(sum(piece in line for line in lines) >= 5 for piece in several)
    if source == "en":
        common = {line.split()[0] for line in sentences("en")}
        assert set(packed.source.conventions.words) == {zlib.crc32(w.encode()) for w in common}


def test_a_piece_is_short_and_is_no_sentence_and_each_side_counts_alone():
    lines = [f"我的密码是 谢谢你 {n}" for n in range(5)] + ["谢谢你。"]
    pieces = ["我的密码是", "我的密码", "▁谢谢你", "▁Ann", "▁A"]
    sides = [[*lines, "Ann 1", "Ann 2", "Ann 3"], ["Ann 4", "Ann 5", "Ann 6"]]
    assert private_pieces(pieces, sides) == {"我的密码是", "▁谢谢你", "▁Ann"}
    assert not private_pieces(["▁Hi"], [["Hi!", *(f"Hi {n}" for n in range(49))]])


def test_pack_counts_the_rare_words_of_a_word_vocabulary_and_refuses(tmp_path):
    folder, file = trained(tmp_path / "model", "zh", tokenizer="word"), tmp_path / "packed.zip"
    rare = len(read_metadata(folder).target.inner.units) - 5  # a space, ! and three common words
    assert f"lists {rare} pieces" in refusal("pack", folder, "-o", file) and not file.exists()
    assert command("pack", folder, "-o", file, "--allow-rare-words").exit_code == 0
    assert "no training text" in refusal("pack", file, "-o", tmp_path / "again.zip")


def test_an_older_model_is_refused_and_so_is_what_is_tuned_from_it(tmp_path):
    assert "no training text" in refusal("pack", MODEL, "-o", tmp_path / "packed.zip")
    its_own = dict.fromkeys(["embed_size", "hidden_size", "tokenizer", "vocab_size"])
    pairs = [("eins " * n, "one " * n) for n in range(1, 9)]
    train(tmp_path / "tuned", init_from=MODEL, data=None, pairs=pairs, max_steps=1, **its_own)
    assert "fewer than 5" in refusal("pack", tmp_path / "tuned", "-o", tmp_path / "packed.zip")


@pytest.mark.parametrize("name", ["x.onnx", "x.PT", "x.tar.gz", "x.json"])
def test_pack_does_not_write_a_zip_under_the_name_of_another_format(name, tmp_path):
    assert "writes a zip" in refusal("pack", MODEL, "-o", tmp_path / name)
