"""Kept spans from end to end, with a model that has learnt a little synthetic prose."""

import json
import shutil

import numpy as np
import pytest

import scratchnmt
from scratchnmt.decoding.beam import Hypothesis
from scratchnmt.decoding.processor import is_for_real_text
from scratchnmt.text.slots import SLOTS
from tests.prose import keeper
from tests.runs import command, refusal


@pytest.fixture(scope="module")
def model():
    return scratchnmt.load(keeper())


def translate(*flags, model=None):
    result = command("translate", model or keeper(), *flags)
    assert result.exit_code == 0
    return result


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("汤姆有37猫。", "Tom has 37 cats."),
        ("玛丽看见Priya。", "Mary sees Priya."),
        ("汤姆看见 https://example.org/a 。", "Tom sees https://example.org/a."),
        ("- <i>玛丽想要两书。</i>😀", "- <i>Mary wants two books.</i> 😀"),
        ("\u202b汤姆有两\u00ad猫", "Tom has two cats."),
        ("汤姆有两猫。玛丽有三狗。😀", "Tom has two cats. Mary has three dogs. 😀"),
        ("00:00:01,000 --> 00:00:03,500", "00:00:01,000 --> 00:00:03,500"),
        ("***", "***"),
        ("\u200b", ""),
    ],
)
def test_what_must_arrive_arrives(model, caplog, line, right):
    assert model.translate([line]) == [right] and not caplog.messages


@pytest.mark.parametrize("flags", [{}, {"sample": True, "temperature": 5}, {"max_length": 1}])
def test_each_span_arrives_once_however_many_and_however_bad_the_search(model, flags):
    names = [f"{{n{n}}}" for n in range(20)]
    (found,) = model.translate(["汤姆看见" + "猫".join(names) + "。"], **flags)
    assert [found.count(name) for name in names] == [1] * 20


def test_a_loop_is_cut_out_and_scored_again(model, monkeypatch):
    looping = model.target.encode("Tom has two cats cats cats cats")
    monkeypatch.setattr(model, "run", lambda *_: [[Hypothesis(looping, 0.0, 0.0)]])
    ((best,),) = model.n_best(["汤姆有两猫。"], 1)
    assert best.text == "Tom has two cats"
    assert [best.log_probability] == pytest.approx(model.score(["汤姆有两猫。"], [best.text]), 1e-4)
    assert model.translate(["汤姆有猫猫猫"]) == model.translate(["猫"], raw=True) != [best.text]


def test_a_sentence_without_its_stop_is_translated_with_it(model):
    (without,), (whole,), (word,) = model.n_best(["汤姆有两猫", "汤姆有两猫。", "猫"], 1)
    assert without.source_pieces == whole.source_pieces and without.text == whole.text
    assert word.source_pieces[-1] != "。" and len(word.text.split()) == 1


def test_a_slot_that_was_forced_in_late_gets_a_wider_search(model, monkeypatch):
    late, run = [*model.target.encode("Tom has two cats. Mary sees"), SLOTS[0]], model.run

    def narrow_fails(sources, search, *rest):
        return run(sources, search, *rest) if search.beam_size > 5 else [[Hypothesis(late, 0, 0)]]

    monkeypatch.setattr(model, "run", narrow_fails)
    assert model.translate(["玛丽看见Priya。"]) == ["Mary sees Priya."]


def test_raw_gives_the_text_as_it_is_and_agrees_with_score(model, caplog):
    ((best,),) = model.n_best(["Priya有37猫。"], 1, raw=True)
    assert "Priya" not in best.text and not set(best.pieces) & set(model.target.pieces(SLOTS))
    scores = model.score(["Priya有37猫。"], [best.text])
    np.testing.assert_allclose([best.log_probability], scores, atol=1e-4)
    assert not caplog.messages


def test_a_glossary_from_a_file_or_a_dict(model, tmp_path):
    (tmp_path / "terms.tsv").write_text("路由器\trouters\n", "utf-8")
    flags = "-t", "汤姆有两路由器。", "--glossary", tmp_path / "terms.tsv"
    assert translate(*flags).stdout == "Tom has two routers.\n"
    assert model.translate(["猫"], glossary={"猫": "feline"}) == ["feline"]
    assert "does not go with" in refusal("translate", keeper(), *flags, "--raw")
    assert "names the input" in refusal("translate", keeper(), *flags, "-o", flags[-1])


def test_tokenize_and_pieces_show_what_alignments_count():
    line = "- Priya有37猫。"
    source = command("tokenize", keeper(), "-t", line).stdout.split()
    pieces, links = translate("-t", line, "--alignments", "--pieces").stdout.split(" ||| ")
    assert source == ["<name1>", "有", "<number1>", "猫", "。"] and "<name1>" in pieces.split()
    links = [tuple(map(int, link.split("-"))) for link in links.split()]
    assert sorted(t for _, t in links) == list(range(len(pieces.split())))
    assert max(links)[0] < len(source)
    assert "<name1>" not in command("tokenize", keeper(), "-t", line, "--raw").stdout
    ids = command("tokenize", keeper(), "--target", "--ids", text="Tom has\n\n").stdout
    assert ids == " ".join(map(str, scratchnmt.load(keeper()).target.encode("Tom has"))) + "\n\n"


def test_subtitles(tmp_path):
    cue = "1\r\n00:00:01,000 --> 00:00:03,500\r\n{}\r\n"
    (tmp_path / "a.SRT").write_bytes(cue.format("<i>汤姆有\r\n250猫。</i>").encode("gbk"))
    translate("-i", tmp_path / "a.SRT", "-o", tmp_path / "b.srt", "--encoding", "gbk")
    assert (tmp_path / "b.srt").read_bytes() == cue.format("<i>Tom has 250 cats.</i>").encode()
    start = "translate", keeper(), "-i", tmp_path / "a.SRT"
    assert "keep their format" in refusal(*start, "-o", tmp_path / "b.vtt")
    assert "does not go with" in refusal(*start, "--n-best", 2)


def test_a_model_from_before_slots_translates_as_it_did(tmp_path):
    flags = "-t", "汤姆有两猫。", "-t", "Priya有37猫。", "-t", "汤姆有两猫。玛丽有三狗。"
    folder = shutil.copytree(keeper(raw=True, max_steps=1), tmp_path / "old")
    raw = translate(*flags, model=folder)
    config = json.loads((folder / "config.json").read_bytes())
    del config["training"]["options"]["raw"]
    (folder / "config.json").write_text(json.dumps(config))
    old = translate(*flags, model=folder)
    assert old.stdout == raw.stdout and "Warning" not in old.stderr


def test_which_runs_keep_spans():
    assert is_for_real_text("small", False, ("zh", "en"))
    assert is_for_real_text("best", False, ("Swahili", "eng_Latn"))
    assert not is_for_real_text("course", False, ("zh", "en"))
    assert not is_for_real_text("small", True, ("zh", "en"))
    for languages in ("source", "target"), ("en", "English"), ("noisy", "en"), ("src", "tgt"):
        assert not is_for_real_text("small", False, languages)
