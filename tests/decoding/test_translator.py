"""The Python interface, on models that were trained for a second."""

import numpy as np
import pytest

import scratchnmt
from scratchnmt import UserError
from scratchnmt.decoding.searcher import BATCH_SOURCE
from scratchnmt.options import MAX_PIECES
from scratchnmt.text.batches import pad_sources
from tests.runs import corpus, fluent, trained


@pytest.fixture(scope="module")
def translator():
    return scratchnmt.load(fluent(), device="cpu")


def side(language):
    return (corpus() / f"test.{language}").read_text("utf-8").splitlines()


def test_lines_come_back_in_order_whatever_the_batch(translator):
    for size in 1, 3, 256:
        assert translator.translate(iter(side("de")), batch_size=size) == side("en")
    assert translator.translate([]) == translator.score([], []) == []
    assert translator.translate(["", "eins zwei", " \u3000\t"]) == ["", "one two", ""]


@pytest.mark.parametrize("beam_size", [1, 5])
def test_long_lines_are_encoded_a_few_at_a_time(translator, monkeypatch, beam_size):
    sizes = []

    def counted(sources, **padding):
        source, lengths = pad_sources(sources, **padding)
        sizes.append(source.size)
        return source, lengths

    monkeypatch.setattr("scratchnmt.decoding.stepper.pad_sources", counted)
    translator.translate(["eins " * 100] * 100, beam_size=beam_size, max_length=2)
    assert max(sizes) <= BATCH_SOURCE < sum(sizes) / 2


def test_an_overlong_line_is_cut_and_named(translator, caplog):
    long = "eins " * MAX_PIECES
    found = translator.translate(["zwei drei", long + "zwei " * 5000, long, "vier eins"])
    assert (found[0], found[1], found[3]) == ("two three", found[2], "four one")
    assert caplog.messages == [f"Line 2 is too long: only its first {MAX_PIECES} pieces are used."]


def test_the_longest_output_follows_the_source_up_to_a_limit(translator):
    free, asked = translator.settings(max_length=0), translator.settings(max_length=4000)
    assert [translator.limit([4] * size, free) for size in (1, 100, 1000)] == [14, 212, 512]
    assert translator.limit([4], asked) == 4000


def test_a_paragraph_is_its_sentences(translator):
    sentences = ["eins zwei drei!", "Vier null eins?", "Zwei fünf."]
    joined = translator.translate([" ".join(sentences), ""], split_sentences=True)
    assert joined == [" ".join(translator.translate(sentences)), ""]


def test_a_search_reports_the_score_of_what_it_writes(translator):
    lines = side("de")
    found = translator.search(lines, translator.settings(length_penalty=1), range(len(lines)))
    scores = translator.score(lines, [best.text for (best,) in found])
    np.testing.assert_allclose([best.log_probability for (best,) in found], scores, atol=1e-4)
    assert all(best.score == best.log_probability / (len(best.ids) + 1) for (best,) in found)


def test_a_model_that_prefers_spaces_still_writes_something():
    translator = scratchnmt.load(trained(layer_norm=True, tokenizer="char"))
    output = translator.models[0].output
    for parameter in output.parameters().values():
        parameter.value[...] = 0
    output.norm.bias.value[0] = 1  # so the logits are the projection's first column
    output.projection.weight.value[translator.target.table["▁"], 0] = 50
    assert translator.translate(["eins"], beam_size=1)[0].strip()


def test_an_ensemble_averages_probabilities():
    folders = trained(), trained(seed=2, arch="bahdanau", hidden_size=6)
    each = [scratchnmt.load(folder).score(["eins"], [""]) for folder in folders]
    together = scratchnmt.load(*folders)
    assert np.exp(together.score(["eins"], [""])) == pytest.approx(np.exp(each).mean(), rel=1e-5)
    ((best,),) = together.search(["eins zwei"], together.settings(), [1])
    assert [best.log_probability] == pytest.approx(together.score(["eins zwei"], [best.text]), 1e-5)


def test_seeds_that_hold_out_different_pairs_share_a_vocabulary():
    files = corpus() / "train.de", corpus() / "train.en"
    recipe = {"data": None, "train": files, "tokenizer": "unigram", "max_steps": 1}
    assert len(scratchnmt.load(trained(**recipe), trained(**recipe, seed=2)).models) == 2


def test_an_ensemble_needs_one_vocabulary():
    with pytest.raises(UserError, match="different vocabularies"):
        scratchnmt.load(trained(), trained(pair="en-de"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"beam": 3}, "Did you mean beam_size"),
        ({"beam_size": 10**6}, "from 1 to 256"),
        ({"beam_size": "3"}, "whole number"),
        ({"length_penalty": float("nan")}, "--length-penalty"),
        ({"n_best": 3, "beam_size": 2}, "--beam-size of at least"),
        ({"top_p": 0.5}, "need --sample"),
        ({"sample": True, "temperature": 0}, "--temperature"),
        ({"sample": True, "n_best": 2}, "does not go with"),
    ],
)
def test_a_mistaken_flag_is_named(translator, flags, message):
    with pytest.raises(UserError, match=message):
        translator.translate(["eins"], **flags)


def test_mistaken_arguments_are_named(translator):
    with pytest.raises(TypeError, match="list of lines"):
        translator.translate("eins")
    with pytest.raises(UserError, match="2 sources but 1 targets"):
        translator.score(["eins", "zwei"], ["one"])
