import io
import logging
import subprocess
import sys
import zlib
from functools import cache
from pathlib import Path

import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnmt.corpus import demo
from scratchnmt.errors import UserError
from scratchnmt.text.ids import BOS, EOS, PAD, UNK
from scratchnmt.text.tokenizers import KINDS, CourseTokenizer, Tokenizer, train_tokenizer

CHINESE, ENGLISH = zip(*demo.sentences("test"))
quick = settings(derandomize=True, database=None, max_examples=30, deadline=None)
each_kind = pytest.mark.parametrize("kind", KINDS)


@cache
def trained(kind, role="target"):
    return train_tokenizer(CHINESE + ENGLISH, kind, 800, role=role, seed=1)


@each_kind
@pytest.mark.parametrize(
    "text", ["他说：“好，（真的）！？”\u3000𠮷", "Æsir's ﬁ ½ 🙂", "<s> <pad></s>"]
)
def test_a_target_tokenizer_loses_nothing(kind, text):
    ids = trained(kind).encode(text)
    assert min(ids) > UNK
    assert trained(kind).decode([BOS, *ids, EOS, PAD]) == text


@each_kind
@quick
@given(st.text(st.characters(categories=["L", "M", "N", "P"]) | st.just(" ")))
def test_any_words_survive_a_round_trip(kind, text):
    tokenizer = trained(kind)
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == " ".join(text.split())
    assert not set(ids) & set(tokenizer.unwritable)


@each_kind
@quick
@given(st.text(st.characters()))
def test_a_source_tokenizer_takes_any_string(kind, text):
    tokenizer = trained(kind, "source")
    ids = tokenizer.encode(text + "<s></s><pad>")
    assert min(ids) >= UNK
    assert tokenizer.encode_all([text + "<s></s><pad>"]) == [ids]


@each_kind
def test_no_ids_spell_a_line_break(kind):
    tokenizer = trained(kind)
    breaks = [tokenizer.table[f"<0x{byte:02X}>"] for byte in "a\nb\rc\u2028d\x85e".encode()]
    assert tokenizer.decode(breaks) == "a b c d e"
    assert {PAD, BOS, UNK, tokenizer.table["<0x0A>"]} <= set(tokenizer.unwritable)
    assert EOS not in tokenizer.unwritable


@each_kind
def test_saving_keeps_it_and_damage_is_noticed(kind, capfd):
    data = trained(kind).to_bytes()
    assert Tokenizer.from_bytes(data).encode_all(CHINESE) == trained(kind).encode_all(CHINESE)
    header = b" ".join(data.split(b" ")[:2])
    junk = [header + b" %08x\n%s" % (zlib.crc32(p), p) for p in (b"", b"[]", b"\xff", b"{}")]
    for damaged in (b"", data[:30], data[:-1], data[:-9] + b"?" + data[-8:], *junk):
        with pytest.raises(ValueError):
            Tokenizer.from_bytes(damaged)
    assert capfd.readouterr().err == ""


def test_another_process_learns_the_same_vocabularies():
    script = (
        "import sys; from scratchnmt.corpus import demo\n"
        "from scratchnmt.text import tokenizers as t\n"
        "zh, en = zip(*demo.sentences('test'))\n"
        "for kind in t.KINDS:\n"
        "    tokenizer = t.train_tokenizer(zh + en, kind, 800, role='target', seed=1)\n"
        "    sys.stdout.buffer.write(tokenizer.to_bytes())"
    )
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script], cwd=root)
    assert output == b"".join(trained(kind).to_bytes() for kind in KINDS)


@each_kind
@pytest.mark.parametrize("role", ["source", "target"])
def test_any_size_gives_a_vocabulary(kind, role, caplog):
    caplog.set_level(logging.INFO, "scratchnmt")
    n_bytes = 256 if role == "target" else 0
    assert len(train_tokenizer(CHINESE, kind, 100, role=role, seed=1)) == 100 + n_bytes
    assert train_tokenizer(CHINESE, kind, 1, role=role, seed=1).encode(CHINESE[0])
    assert len(train_tokenizer(["a"], kind, 10**9, role=role, seed=1)) < 300
    assert "fills a vocabulary" in caplog.text


def test_common_words_stay_whole():
    tokenizer = train_tokenizer(ENGLISH, "unigram", 1000, role="target", seed=1)
    assert tokenizer.pieces(tokenizer.encode("in the last")) == ["▁in", "▁the", "▁last"]


def test_words_part_from_punctuation_and_hanzi():
    tokenizer = train_tokenizer(["Hi, Tom! 你好 हिन्दी"], "word", 100, role="source", seed=1)
    pieces = tokenizer.pieces(tokenizer.encode("Hi, Ann! 你好 हिन्दी"))
    assert pieces == ["▁Hi", ",", "<unk>", "!", "▁你", "好", "▁हिन्दी"]


def test_no_text_is_refused():
    with pytest.raises(UserError, match="no text"):
        train_tokenizer(["", " "], "bpe", 100, role="source", seed=1)


def test_a_course_tokenizer_uses_its_own_table():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(ENGLISH), model_writer=model, vocab_size=100, minloglevel=3
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = ["<pad>", "<s>", "</s>", "<unk>", *sorted(processor.id_to_piece(list(range(3, 100))))]
    table = {piece: i for i, piece in enumerate(pieces)}

    tokenizer = Tokenizer.from_bytes(CourseTokenizer(model.getvalue(), table).to_bytes())
    assert (tokenizer.model, tokenizer.table) == (model.getvalue(), table)
    ids = tokenizer.encode(ENGLISH[0])
    assert ids == [table[piece] for piece in processor.encode(ENGLISH[0], out_type=str)]
    assert tokenizer.decode([*ids, EOS]) == ENGLISH[0]
    assert tokenizer.encode("好")[-1] == UNK
    with pytest.raises(ValueError, match="ids"):
        CourseTokenizer(model.getvalue(), table | {"extra": 500})
