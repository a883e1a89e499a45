"""Documents from end to end, through a model."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scratchnmt
from scratchnmt import documents
from scratchnmt.decoding.beam import Hypothesis
from scratchnmt.documents.segments import MISFIT
from scratchnmt.text.slots import SLOTS
from tests.prose import keeper
from tests.runs import command, refusal
from tests.translators import tree


@pytest.fixture(scope="module")
def model():
    return scratchnmt.load(keeper())


def through(model, text, form, **flags):
    document = documents.parse(text, form, "en")
    return document.write(model.review(document.texts, **flags))


def inside(children):
    tags = st.sampled_from(["b", "i", "a href='x'", "span translate=no", "code", "p"])
    element = st.tuples(tags, children).map(lambda e: f"<{e[0]}>{e[1]}</{e[0].split()[0]}>")
    return st.lists(element | children, min_size=1, max_size=4).map("".join)


TEXTS = [
    "汤姆",
    "有两猫。",
    "看见",
    "狗",
    "，",
    "3万",
    "<img alt=猫>",
    "&lt;\u00adb onclick=x&gt;",
    "<br>",
]


@settings(derandomize=True, database=None, max_examples=40, deadline=None)
@given(st.recursive(st.sampled_from(TEXTS), inside, max_leaves=12), st.booleans())
def test_a_model_keeps_the_tree_of_elements_and_attributes(model, page, raw):
    found = through(model, f"<div>{page}</div>", "html", raw=raw)
    assert tree(found.text, ordered=False) == tree(f"<div>{page}</div>", ordered=False)
    assert not any(MISFIT in each.reasons for each in found.reviews)


def test_emphasis_over_two_sentences(model):
    found = through(model, "**汤姆有两猫。玛丽有三狗。**汤姆看见`a/b.c`。\n", "markdown")
    assert found.text == "**Tom has two cats. Mary has three dogs.** Tom sees `a/b.c`.\n"


@pytest.fixture
def backwards(model, monkeypatch):
    """The model, made to write a sentence's slots in the reverse order."""

    def run(sources, *_):
        word = model.target.encode("sees")
        slots = ([i for i in reversed(source) if i in SLOTS] for source in sources)
        return [[Hypothesis([*each[:1], *word, *each[1:]], 0.0, 0.0)] for each in slots]

    monkeypatch.setattr(model, "run", run)
    return model


def test_reordered_directives_get_positions_or_are_translated_around(backwards):
    assert backwards.translate(["%s有%d", "%s有"]) == ["%2$d sees %1$s", "%s sees"]
    entry = '#, python-format\nmsgid "%s有%d"\nmsgstr ""\n'
    assert through(backwards, entry, "po").text.endswith('msgstr "%s sees %d"\n')


def test_a_number_that_the_model_gets_wrong_goes_round_it(model):
    assert model.translate(["汤姆有三猫。", "汤姆有四十二猫。"]) == [
        "Tom has three cats.",
        "Tom has 42 cats.",
    ]


def test_an_ellipsis_is_kept(model):
    assert model.translate(["汤姆有两猫……"]) == ["Tom has two cats..."]


def test_a_term_with_a_full_stop_ends_no_sentence(model):
    found = model.translate(["汤姆看见甲。乙。"], glossary={"甲。乙": "A. B"})
    assert found == ["Tom sees A. B."]


def test_a_file_keeps_its_mark_and_its_review_names_the_files_lines(tmp_path):
    (tmp_path / "a.HTML").write_bytes(
        "<p>汤姆有两猫。\r\n<p>\r\n<b>汤姆</b>有饕。".encode("utf-16")
    )
    paths = "-i", tmp_path / "a.HTML", "-o", tmp_path / "b.html", "--review", tmp_path / "r"
    command("translate", keeper(), *paths)
    assert (
        (tmp_path / "b.html").read_bytes().startswith("\ufeff<p>Tom has two cats.\r\n<p>".encode())
    )
    row = json.loads((tmp_path / "r").read_bytes())
    assert (row["line"], row["source"]) == (3, "<b>汤姆</b>有饕。")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.json", b"{}", "JSON files cannot"),
        ("a.DOCX", b"PK\3\4", "DOCX files cannot"),
        ("a.txt", b"{\\rtf1 a}", "RTF files cannot"),
        ("a.md", b"%PDF-1.7\xff", "PDF files cannot"),
        ("a.srt", b"a" * 51, "over 50 characters"),
    ],
)
def test_what_cannot_be_translated_is_refused(tmp_path, monkeypatch, name, data, message):
    monkeypatch.setattr(documents, "MOST_CHARS", 50)
    (tmp_path / name).write_bytes(data)
    assert message in refusal("translate", keeper(), "-i", tmp_path / name, "-o", tmp_path / "b")
    assert not (tmp_path / "b").exists()
