"""Slots in and out, with no model: the test itself plays one that writes given pieces."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnmt.decoding.loops import without_loops
from scratchnmt.spans.augmentation import with_slots
from scratchnmt.spans.finding import Span, tidy
from scratchnmt.spans.masking import mask
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.slots import SLOTS
from scratchnmt.text.tokenizers import KINDS, Tokenizer, train_tokenizer
from tests.prose import conventions, spans, tokenizers


def masked(line, source="en", kind="bpe"):
    return mask(
        spans(tidy(line, conventions(source)), conventions(source)),
        tokenizers(source, kind)[0],
    )


def seen(each, source="en", kind="bpe"):
    return "".join(tokenizers(source, kind)[0].pieces(each.ids)).replace("▁", " ").strip()


def answered(line, source, *answer):
    """The translation if the model writes `answer`: texts, and the names of slots."""
    (each,), target = masked(line, source), tokenizers(source)[1]
    ids = [
        i
        for part in answer
        for i in ([target.table[part]] if "<" in part else target.encode_rest(part))
    ]
    return each.head + each.restore(ids, target, conventions(source).target_spaced) + each.tail


@pytest.mark.parametrize("kind", KINDS)
def test_a_tokenizer_with_slots_is_the_same_tokenizer(kind):
    source, target = tokenizers("zh", kind)
    again = Tokenizer.from_bytes(target.to_bytes())
    assert again.conventions == target.conventions and len(again) == len(target.inner) + len(SLOTS)
    ids = again.encode("Tom has <word1> ☃.")
    assert again.decode(ids) == "Tom has <word1> ☃." and not set(ids) & set(SLOTS)
    assert again.pieces(ids) == target.inner.pieces(target.inner.encode("Tom has <word1> ☃."))
    assert source.pieces(SLOTS) == target.pieces(SLOTS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_slot_stands_as_a_word_would(kind):
    (each,) = masked("Priya has 37 <b>cats</b>.", kind=kind)
    assert seen(each, kind=kind) == "<name1> has<number1><mark1> cats<mark2>."
    (each,) = masked("Priya 有 37 猫。", "zh", kind)
    assert seen(each, "zh", kind) == "<name1>有<number1>猫。"


@pytest.mark.parametrize(
    ("line", "head", "core", "tail"),
    [
        ("- <i>Tom has cats.</i> 😀", "- <i>", "Tom has cats.", "</i> 😀"),
        ("(Tom has cats.)", "(", "Tom has cats.", ")"),
        ("**Tom** has cats.", "", "<mark1> Tom<mark2> has cats.", ""),
        ("2. Tom has cats.", "2. ", "Tom has cats.", ""),
        (
            "<p><b>Tom</b> has <i>cats</i></p>",
            "<p>",
            "<mark1> Tom<mark2> has<mark3> cats<mark4>",
            "</p>",
        ),
        ("*** 42 www.example.org 😀", "*** 42 www.example.org 😀", "", ""),
        ("\u200b\u200f", "", "", ""),
    ],
)
def test_what_surrounds_a_sentence_is_copied(line, head, core, tail):
    (each,) = masked(line)
    assert (each.head, seen(each), each.tail) == (head, core, tail)


def test_an_items_number_is_told_from_a_range():
    assert [masked(line, "zh")[0].head for line in ("3.汤姆来了", "5、6猫", "5、猫")] == [
        "3.",
        "",
        "5、",
    ]


def test_a_placeholder_for_a_count_is_a_number():
    (each,) = masked("{name} has %d cats, {count} dogs, €5 and %s.")
    assert [span.kind.name for span in each.spans.values()] == ["NAME", *["NUMBER"] * 3, "NAME"]


def test_accents_are_read_in_the_form_that_training_had():
    text = Pairs(["un cafe\u0301"], ["a coffee"])
    joint = train_tokenizer([*text.source, *text.target], "char", 300, role="target")
    source, _ = with_slots(joint, joint, text)
    (each,) = mask(spans(tidy("un café", source.conventions), source.conventions), source)
    assert each.ids == source.encode(text.source[0])


def test_spans_get_the_spaces_of_the_target_language():
    answer = '"', "<name1>", '" has (', "<number1>", "th", "<name2>", ") $", "<number2>", "0"
    assert answered("A有5个B和6。", "zh", *answer) == '"A" has (5th B) $6 0'
    answer = "<name1>", "<name2>", "有", "<number1>", "猫看见", "<name3>", "猫。"
    line = "Priya, Kwame has 5 cats at www.example.org."
    assert answered(line, "en", *answer) == "Priya Kwame有5猫看见 www.example.org 猫。"


def test_two_spans_do_not_run_together():
    assert answered("{name} has 5 cats.", "en", "<name1>", "<number1>", "猫") == "{name} 5猫"


def test_tags_hug_their_words_and_stay_nested():
    assert answered("汤姆有**猫**吧", "zh", "Tom", "<mark1>", " cats", "<mark2>") == "Tom **cats**"
    line = "汤姆<b>有</b>了<i>猫</i>吧"
    answer = "Tom", "<mark3>", " cats", "<mark4>", "<mark1>", " has", "<mark2>", "."
    assert answered(line, "zh", *answer) == "Tom <i>cats</i> <b>has</b>."
    answer = "Tom", "<mark2>", " has", "<mark3>", "<mark1>", " cats", "<mark4>", "."
    assert answered(line, "zh", *answer) == "Tom <b>has</b> <i>cats</i>."


PARTS = ["Tom has", "cats", "Priya", "37", "{x}", "<b>", "</b>", "<br>", "😀", "-", "1.", ",", " "]


@settings(derandomize=True, database=None, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=40), st.sampled_from([" ", ""]), st.randoms())
def test_every_span_comes_out_once_in_whatever_order_the_model_writes(parts, space, rng):
    line, text = space.join(parts), ""
    for each in masked(line):
        slots = [i for i in each.ids if i in SLOTS]
        assert len(set(slots)) == len(slots)
        restored = each.restore(rng.sample(slots, len(slots)), tokenizers()[1], spaced=True)
        text += each.head + restored + each.tail + " "
    found = [part for part in spans(line.strip(), conventions()) if isinstance(part, Span)]
    for kept in "Priya", "37", "{x}", "<b>", "</b>", "<br>", "😀":
        assert text.count(kept) == sum(span.target.count(kept) for span in found)


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("Tom sees the teacher teacher teacher teacher", "Tom sees the teacher"),
        ("Tom has cats and dogs and dogs and dogs.", "Tom has cats and dogs."),
        ("Tom has two cats, has two cats, has two", "Tom has two cats,"),
        ("Tom had had 1000000 cats...", "Tom had had 1000000 cats..."),
        ("谢谢，研究研究猫猫猫猫。", "谢谢，研究研究猫。"),
    ],
)
def test_a_loop_keeps_one_turn(text, right):
    target = tokenizers("zh")[1]
    assert target.decode(without_loops(target.encode(text), target.decode)) == right
