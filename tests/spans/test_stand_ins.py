"""Kept spans for imported models. The model's answers are given here, and not searched for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import scratchnmt
from scratchnmt.exchange.importing import import_model
from scratchnmt.spans.projection import Mark, with_marks, word_starts
from scratchnmt.text.pairs import Pairs
from scratchnmt.training.data.new_pieces import extended


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    import_model(str(Path(__file__).parents[1] / "data/published/t5"), folder, "en-de")
    return scratchnmt.load(folder, kernels="numpy")


@pytest.fixture
def processor(model):
    """With a vocabulary that has the letters of the codes."""
    source, target = extended(model.source, model.target, Pairs(["X123"], ["X123"]))
    return type(model.processor)(replace(model.metadata, source=source, target=target))


@pytest.mark.parametrize(
    ("line", "read", "answer", "written"),
    [
        ("A dog at http://a.b/c.", "A dog at X1.", "Hund X1 .", "Hund http://a.b/c."),
        ("{a} and %d cats", "X1 and X2 cats", "X2 und X1 X1", "%d und {a}"),
        ("X1 and {a}", "X1 and X2", "X2 und X1", "{a} und X1"),
        ("Señor runs", "X1 runs", "X1 rennt", "Señor rennt"),
        ("The hill", None, "der X1", "der Berg"),
    ],
)
def test_spans_travel_as_codes(model, processor, line, read, answer, written):
    search = model.settings(glossary={"hill": "Berg"})
    (masked,) = processor.read(line, search)
    assert read is None or processor.source.decode(masked.ids) == read
    ids = processor.metadata.target.encode(answer)
    assert processor.write(masked, ids, search).strip() == written


def test_a_model_that_copies_nothing_still_loses_nothing_and_is_doubted(model):
    line = "A dog <b>runs</b> at http://a.b/c and {name} sleeps on the hill"
    (review,) = model.review([line], glossary={"hill": "Berg"}, max_length=4, beam_size=1)
    for kept in "<b>", "</b>", "http://a.b/c", "{name}", "Berg":
        assert review.translation.count(kept) == 1
    assert any("one by one" in reason for reason in review.reasons)


def test_tags_follow_their_words_and_keep_their_nesting():
    words = ["Haus", " sehr", " rot", "."]  # from: very red house .
    marks = [(0, "<b>", "b"), (1, "<i>", "i"), (2, "</i>", "/i"), (2, "</b>", "/b")]
    weights = np.eye(4)[[2, 0, 1, 3]]
    tags = [Mark(*mark, (False, False)) for mark in marks]
    assert with_marks(words, weights, tags) == "Haus <b>sehr <i>rot</i></b>."
    assert with_marks(words, weights, [Mark(3, "😀", "", (True, False))]) == "Haus sehr rot 😀."


def test_a_tag_does_not_cut_a_word():
    assert word_starts(["▁Das", "▁", "Hand", "buch", ",", "▁E", "-", "Mail", "."]) == [
        0,
        1,
        4,
        5,
        8,
    ]
    assert word_starts(["▁", "我", "爱", "你", "们", "。"]) == [0, 2, 3, 4, 5]
