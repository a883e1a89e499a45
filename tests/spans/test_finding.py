import re

import pytest

from scratchnmt.errors import UserError
from scratchnmt.spans.finding import Span, lost, tidy
from scratchnmt.spans.glossary import MOST_TERMS, Glossary, read_glossary
from scratchnmt.spans.masking import written
from scratchnmt.text.conventions import guess_conventions, learn_conventions
from scratchnmt.text.pairs import Pairs
from tests.prose import conventions, numbers, prose, spans


def marked(line, source="en", glossary=None):
    """The line as it is read, with ⟦ ⟧ round each span as the translation must have it."""
    parts = spans(
        tidy(line, conventions(source)), conventions(source), glossary and Glossary(glossary)
    )
    return "".join(f"⟦{part.target}⟧" if isinstance(part, Span) else part for part in parts)


@pytest.mark.parametrize(
    "line",
    [
        "Tom sees ⟦https://example.org/a_(b)?c=1&d=%20#e⟧, and (⟦www.example.org/x⟧).",
        "Tom sees ⟦https://example.org/{id}/x⟧. Mary sees ⟦a.b+c@mail.example.org⟧!",
        "Tom has ⟦notes.txt⟧, ⟦example.com/a⟧, ⟦/usr/bin/env⟧, ⟦C:\\Users\\me⟧, cats and/or dogs.",
        "Tom sees ⟦bbc.co.uk⟧, ⟦t.co/abc⟧, ⟦a.tar.gz⟧, ⟦./run.sh⟧, ⟦src/main.rs⟧, e.g. at noon.",
        "Tom sees -⟦https://a.org/b^c⟧ and..⟦josé@example.org⟧, ⟦#café⟧, ⟦o'neil@example.org⟧.",
        "Tom has ⟦**⟧cats⟦**⟧, ⟦[⟧dogs⟦](https://a.org/b_(c))⟧, ⟦<0>⟧pens⟦</0>⟧, ⟦<a b='>'>⟧.",
        "Tom has ⟦%zu⟧, ⟦%.*s⟧, ⟦__name__⟧, ⟦--dry-run⟧, ⟦½⟧, ⟦10⁶⟧, ⟦0.5⟧, ⟦O'Brien⟧, ⟦Jean-Luc⟧.",
        "Tom sees ⟦@tom_1⟧ and ⟦#cats⟧ and ⟦`rm -r`⟧ and ⟦&amp;⟧.",
        "⟦{name}⟧ has ⟦%d⟧ cats, ⟦%1$s⟧, ⟦%(n).2f⟧, ⟦{{ x }}⟧, ⟦${y}⟧, ⟦{0:>3}⟧ and ⟦{}⟧.",
        'Tom sees ⟦<a href="https://example.org">⟧cats⟦</a>⟧⟦<br/>⟧ and ⟦👩‍👩‍👧⟧ and ⟦🇳🇴❤️👍🏽⟧.',
        "Tom has ⟦37⟧, ⟦1,250.50⟧, ⟦-5⟧, ⟦8:30⟧, ⟦555-0123⟧, ⟦10,000⟧, ⟦100%⟧ sure, ⟦5⟧th.",
        "Tom has ⟦€5⟧, ⟦25°⟧, ⟦MP3⟧, ⟦COVID-19⟧, ⟦5G⟧ and ⟦snake_case⟧.",
        "⟦Priya⟧ sees ⟦Kwame Okafor⟧'s ⟦iPhone⟧, Mary, unseen words, ⟦Москва⟧ and ⟦東京⟧.",
    ],
)
def test_what_is_kept_in_english(line):
    assert marked(re.sub("[⟦⟧]", "", line)) == line


@pytest.mark.parametrize(
    "line",
    [
        "是⟦-5⟧度，⟦5⟧点-⟦6⟧点，第⟦3⟧月台，⟦コーヒー⟧，⟦Hawaiʻi⟧。",
        "看⟦https://a.org/wiki/北京⟧，看⟦https://a.org/?q=你好⟧ 或⟦https://a.org/⟧吧。",
        "我有⟦37⟧本书和⟦5kg⟧苹果。",
        "⟦Priya⟧是⟦New York Times⟧的⟦C++⟧老师，用⟦Wi-Fi⟧。",
        "请访问⟦https://example.org/a⟧吧，或者 ⟦me@example.org⟧。",
        '有⟦%\'d⟧个⟦(_O)⟧，用 ⟦`ls -l /tmp/a “b”`⟧ 和⟦<a b="c”">⟧，⟦...⟧吧。',
        "⟦{name}⟧有⟦%d⟧个⟦https://example.org/文档/a⟧。",
    ],
)
def test_what_is_kept_in_chinese(line):
    assert marked(re.sub("[⟦⟧]", "", line), "zh") == line


@pytest.mark.parametrize(
    "line",
    [
        "THE TEACHER DOESN'T SELL MARY BOOKS.",
        "the teacher doesn't sell mary books.",
        "\u202bThe tea\u00adcher doesn’t sell\u200b Mary books.\u202c\ufeff",
    ],
)
def test_ordinary_variation_reads_alike(line):
    assert marked(line) == "The teacher doesn't sell Mary books."


def test_tidying_brings_no_tag_to_life():
    assert tidy("<\u00adb onclick=x>a\u00adb", conventions()) == "<\u00adb onclick=x>ab"


def test_recasing_spares_what_is_kept():
    assert marked("TOM SEES PRIYA AT EXAMPLE.org/A") == "Tom sees ⟦Priya At EXAMPLE.org/A⟧"
    assert marked("NASA") == "⟦NASA⟧" and marked("The Doctor Has Cats") == "The doctor has cats"


def test_an_invisible_mark_that_the_corpus_spells_with_stays():
    persian = learn_conventions(Pairs(["می\u200cروم"] * 3, ["I go."] * 3))
    assert tidy("\u200fمی\u200cروم", persian) == "می\u200cروم"


def test_where_nouns_have_capitals_a_capital_marks_no_name():
    german = learn_conventions(
        Pairs(["Ich sehe den Hund im Garten."], ["I see the dog in the garden."])
    )
    assert spans("Ich sehe den Gartenhund.", german) == ["Ich sehe den Gartenhund."]


def test_where_many_words_are_new_a_new_first_word_is_no_name():
    lines = ["Hän asuu talossa.", "Hän tulee talosta.", "Hän menee taloon."]
    lines += ["Hän on talolla.", "Hän lähtee talolta."]
    finnish = learn_conventions(Pairs(lines, ["house"] * 5))
    assert spans("Talossamme asuu Priya.", finnish)[::2] == ["Talossamme asuu ", "."]
    assert spans("TALOSSAMME ASUU KISSA.", finnish) == ["Talossamme asuu kissa."]


def test_a_vocabulary_shows_which_script_is_foreign():
    guessed = guess_conventions([*"".join(prose("zh").source), "<unk>", "T", "om"])
    assert guessed.foreign_letters("我T。") == {"T"}


def lacks(line, translation):
    return [
        each.target for each in lost(spans(line, conventions("zh")), translation, numbers("zh"))
    ]


@pytest.mark.parametrize(
    ("translation", "missing"),
    [
        ("Priya has 1250 cats, {n} and {n}.", []),
        ("Pria has 12,500 cats, {n}.", ["Priya", "1,250", "{n}"]),
        ("Priya has 1,250,000 cats, {n} and {n}.", ["1,250"]),
    ],
)
def test_a_changed_span_is_lost(translation, missing):
    assert lacks("Priya有1,250只猫、{n}和{n}。", translation) == missing


def test_a_sign_and_a_decimal_point_are_part_of_a_number():
    assert lacks("是-5度或3.5度", "5 or 35") == ["-5", "3.5"]
    assert not lacks("是-5度或3.5度", "−5 or three point five")


@pytest.mark.parametrize(
    ("term", "line"),
    [
        ("user’s guide", "the user's guide"),
        ("می\u200cز", "می\u200cز"),
        ("컴퓨터", "컴퓨터를"),
        ("Node.js", "Node.js"),
        ("the notes.txt file", "See the notes.txt file."),
        ("St. Anne", "Tom sees St. Anne."),
    ],
)
def test_a_term_is_found_however_the_line_is_tidied(term, line):
    assert "⟦found⟧" in marked(line, "en", {term: "found"})


def test_a_glossary_finds_whole_terms_and_the_longest_first():
    terms = {"cat": "猫咪", "cat food": "猫粮", "Rust": "Rust语言", "C#": "C♯"}
    line = "Cat food, a cat, cats, rust, RUST, C#, www.cat.org"
    assert marked(line, "en", terms) == (
        "⟦猫粮⟧, a ⟦猫咪⟧, cats, rust, ⟦Rust语言⟧, ⟦C♯⟧, ⟦www.cat.org⟧"
    )
    assert (
        written(spans("我的路由器坏了", conventions("zh"), Glossary({"路由器": "$1"})))
        == "我的$1坏了"
    )


def test_a_glossary_is_read_as_a_spreadsheet_saves_it(tmp_path):
    text = 'cafe\u0301 \t咖啡馆\tnote\r\n\t\r\n"a ""b"", c"\t甲\r\ncafé\t咖啡馆\r\n'
    (tmp_path / "terms.tsv").write_bytes(text.encode("utf-16"))
    assert read_glossary(tmp_path / "terms.tsv").terms == {"café": "咖啡馆", 'a "b", c': "甲"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\nc,d\n", "line 2: expected a source term, a tab"),
        ("a\t\n", "line 1: expected"),
        ("a\tb\na\tc\n", "line 2: a is already translated as b"),
        ("".join(f"{n}\tx\n" for n in range(MOST_TERMS + 1)), "at most 100,000"),
    ],
    ids=["comma", "empty", "twice", "long"],
)
def test_a_mistaken_glossary_is_named(tmp_path, text, message):
    (tmp_path / "terms.tsv").write_text(text, "utf-8")
    with pytest.raises(UserError, match=message):
        read_glossary(tmp_path / "terms.tsv")
