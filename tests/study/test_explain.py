"""The numbers behind the page: each obeys its equation, and agrees with `score` and `translate`."""

import numpy as np
import pytest

from scratchnmt.decoding.frontier import Level
from scratchnmt.decoding.translator import Translator
from scratchnmt.errors import UserError
from scratchnmt.layers import Linear
from scratchnmt.models import Loss
from scratchnmt.storage.folder import Metadata, SearchDefaults
from scratchnmt.study.explain import backward, explain
from scratchnmt.study.explain.calls import collecting
from scratchnmt.study.explain.explanation import MOST_PIECES, cpu_copy
from scratchnmt.study.explain.tree import PRUNED, beam_tree, reasons
from scratchnmt.text.batches import make_batch
from scratchnmt.text.ids import EOS
from scratchnmt.text.words import ListTokenizer
from tests.tiny import (
    FORMS,
    assert_close,
    naive_cell,
    naive_sequence,
    randomised,
    softmax,
    tiny_model,
)

SENTENCE, TARGET = "我的猫看书", "abcabdca"  # no source piece twice, so that each has its own row
every_form = pytest.mark.parametrize("form", FORMS)


def translator_of(form="luong", seed=0, kind=None, **changes):
    source, target = ListTokenizer("char", SENTENCE, False), ListTokenizer("char", "abcd", False)
    model = tiny_model(form, seed, np.float32, target_vocab=len(target), **changes)
    if kind:
        model = randomised(kind(model.config), seed, np.float32)
    search = SearchDefaults(beam_size=4, length_penalty=1.0, max_length=7)
    return Translator([model], Metadata(model.config, source, target, ("zh", "en"), search))


def arrays(found):
    return {name: getattr(found.values, kind)[name] for name, kind in found.values.kinds().items()}


def close(actual, expected):
    assert_close(actual, expected, 2e-5)


def linear(layer, x):
    return x @ layer.weight.value.T + (layer.bias.value if layer.bias else 0)


@every_form
def test_the_translation_and_the_scores_are_the_translators(form):
    translator = translator_of(form)
    alone, given = explain(translator, SENTENCE), explain(translator, SENTENCE, TARGET)
    assert [alone.translation.text] == translator.translate([SENTENCE])
    assert given.translation == alone.translation
    assert alone.log_likelihood == pytest.approx(alone.translation.log_probability, abs=1e-4)
    assert given.log_likelihood == pytest.approx(translator.score([SENTENCE], [TARGET])[0], 1e-12)
    assert not any(p.grad.any() for p in translator.models[0].parameters().values())


def normalised(norm, x):
    x_hat = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return x_hat * norm.gain.value + norm.bias.value


@every_form
def test_the_output_becomes_the_loss_and_the_first_gradient(form):
    found = explain(translator_of(form), SENTENCE, TARGET)
    v, output, wanted = arrays(found), found.model.output, [*found.followed, EOS]
    x = v["o"]
    if "bridged" in v:
        close(v["bridged"], x := linear(output.bridge, x))
    if "normalised" in v:
        close(v["normalised"], x := normalised(output.norm, x))
    if "levelled" in v:
        close(v["levelled"], normalised(found.model.conv_norm, v["convolved"]))
    close(v["logits"], linear(output.projection, x))
    close(v["p"], softmax(v["logits"]))
    close(v["loss"], -np.log(v["p"][np.arange(len(wanted)), wanted]))
    close(v["dlogits"], v["p"] - np.eye(v["p"].shape[1])[wanted])


def test_luongs_values_obey_its_equations():
    found = explain(translator_of("luong"), SENTENCE, TARGET)
    v, model, h = arrays(found), found.model, found.model.config.hidden_size
    close(v["h_enc"][:, :h], naive_sequence(model.encoder.rnn.rightward, v["convolved"])[0])
    for name, layer in ("h", model.h_projection), ("c", model.c_projection):
        ends = np.hstack([v[f"{name}_enc"][-1, :h], v[f"{name}_enc"][0, h:]])
        close(v[f"{name}_first"], linear(layer, ends))
    state = v["h_first"], v["c_first"]
    for t, fed in enumerate(np.hstack([v["y"], v["o_before"]])):
        close(v["c_dec"][t], v["f"][t] * state[1] + v["i"][t] * v["g"][t])
        state = naive_cell(model.decoder, fed, state)
        close(state, [v["h_dec"][t], v["c_dec"][t]])
    close(v["h_dec"], v["gate_o"] * np.tanh(v["c_dec"]))
    close(v["scores"], v["h_dec"] @ linear(model.attention.key_projection, v["h_enc"]).T)
    close(v["alpha"], softmax(v["scores"]))
    close(v["a"], v["alpha"] @ v["h_enc"])
    close(v["u"], np.hstack([v["a"], v["h_dec"]]))
    close(v["v"], linear(model.combine, v["u"]))
    close(v["o"], np.tanh(v["v"]))

    close(v["doutput"], v["dlogits"] @ model.output.projection.weight.value)
    assert np.abs(v["do"] - v["doutput"]).any(axis=1).tolist() == [True] * len(TARGET) + [False]
    close(v["dv"], v["do"] * (1 - v["o"] ** 2))
    close(v["du"], v["dv"] @ model.combine.weight.value)
    close(v["combine.weight.grad"], v["dv"].T @ v["u"])
    close(v["dh_last"], v["dstate_before"][0] @ model.h_projection.weight.value)


def test_the_values_of_luongs_variants_obey_their_equations():
    found = explain(translator_of("luong-variants"), SENTENCE, TARGET)
    v, model, h = arrays(found), found.model, found.model.config.hidden_size
    close(v["keys"], (v["h_enc"][:, :h] + v["h_enc"][:, h:]) / np.sqrt(h))
    close(v["scores"], v["h_dec"] @ v["keys"].T)
    first, second = model.lower.layers
    close(v["lowered"], naive_sequence(second, naive_sequence(first, v["y"])[0])[0])


def test_bahdanaus_values_obey_its_equations():
    found = explain(translator_of("bahdanau-options"), SENTENCE, TARGET)
    v, model, h = arrays(found), found.model, found.model.config.hidden_size
    close(v["s_first"], np.tanh(linear(model.s_projection, v["h_enc"][0, h:])))
    close(v["query"], linear(model.query_projection, v["s_before"]))
    keys = linear(model.attention.key_projection, v["h_deep"])
    close(v["scores"], np.tanh(v["query"][:, None] + keys) @ model.attention.v.value)
    close(v["a"], softmax(v["scores"]) @ v["h_deep"])
    close(v["s"], (1 - v["z"]) * v["n"] + v["z"] * v["s_before"])
    close(v["pairs"], linear(model.readout, np.hstack([v["s"], v["y"], v["a"]])))
    close(v["o"], np.maximum(v["pairs"][:, 0::2], v["pairs"][:, 1::2]))

    close(v["dpairs"][:, 0::2] + v["dpairs"][:, 1::2], v["doutput"])
    close(v["query_projection.weight.grad"], v["dquery"].T @ v["s_before"])
    dfirst = v["dstate_before"][0] * (1 - v["s_first"] ** 2)
    close(v["dh_last"], dfirst @ model.s_projection.weight.value)


@pytest.mark.parametrize("form", ["plain", "plain-context"])
def test_plains_values_obey_its_equations(form):
    found = explain(translator_of(form), SENTENCE, TARGET)
    v, model = arrays(found), found.model
    close(v["h_enc"], naive_sequence(model.encoder, v["x"])[0])
    close(v["context"], v["h_enc"][-1])
    close(v["s_first"], v["context"] * (form == "plain"))
    close(v["fed"][3], np.hstack([v["y"][3], v["context"]]) if form == "plain" else v["context"])
    close(v["s"], naive_sequence(model.decoder, v["fed"], v["s_first"][None])[0])
    close(v["dh_last"], v["dcontext"])


@every_form
def test_each_row_of_reach_is_a_backward_pass_from_that_loss_alone(form, monkeypatch):
    monkeypatch.setattr(backward, "ROWS", 4)  # nine steps then take three batches
    translator = translator_of(form)
    found = explain(translator, SENTENCE, TARGET)
    source, steps = found.translation.source_ids, len(TARGET) + 1
    for row, dlosses in enumerate([*np.eye(steps), np.ones(steps)]):
        model = cpu_copy(translator, np.float64)
        _, cache = Loss(model).forward(make_batch([source], [found.followed]), None)
        with collecting(model) as seen:
            Loss(model).backward(dlosses[:, None], cache)
        table = model.source_words.embedding
        dx = table.weight.grad[source] / table.scale
        np.testing.assert_allclose(found.reach.source[row], np.linalg.norm(dx, axis=1), rtol=1e-3)
        shown = {name: value for _, name, value in seen}
        assert (found.reach.states is None) == form.startswith("transformer")
        if found.reach.states is not None:
            dstates = np.vstack([shown["dstate_before"][0], shown["dstate"][:, 0]])
            norms = np.linalg.norm(dstates, axis=1)
            np.testing.assert_allclose(found.reach.states[row], norms, rtol=1e-3)


@every_form
def test_the_checked_weight_agrees(form):
    found = explain(translator_of(form), SENTENCE, TARGET)
    piece, unit, weight, above, below, verdict = found.check
    assert verdict.agrees and verdict.norm > 1e-3
    assert weight == found.model.source_words.embedding.weight.value[piece, unit]
    assert (above + below) / 2 == pytest.approx(-found.log_likelihood, rel=1e-5)


def test_the_check_notices_a_wrong_backward_pass(monkeypatch):
    right = Linear.backward
    monkeypatch.setattr(Linear, "backward", lambda *arguments: right(*arguments) * 1.001)
    assert not explain(translator_of(), SENTENCE, TARGET).check.verdict.agrees


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("size", [1, 2, 6])
def test_the_tree_holds_the_translation_and_what_lost_to_the_beam(size, seed):
    translator = translator_of("luong", seed)
    found = explain(translator, SENTENCE, beam_size=size)
    model, source = translator.models[0], found.translation.source_ids
    allowed = sorted(set(range(len(translator.target))) - set(translator.target.unwritable))
    prefixes, chosen, room = [[]], [], size
    for length, (kept, pruned, others) in enumerate(found.tree, 1):
        pieces = [EOS] if length > 7 else [i for i in allowed if i != EOS or length > 1]
        every = [[*prefix, i] for prefix in prefixes if EOS not in prefix for i in pieces]
        totals = -Loss(model).forward(make_batch([source] * len(every), every), None)[0][:-1].sum(0)
        listed = np.argsort(-totals)[: room + PRUNED]
        paths = [[*prefixes[node.parent], node.piece] for node in kept + pruned]
        assert paths == [every[index] for index in listed]
        assert len(kept) == min(room, len(every)) and len(paths) + others == len(every)
        close([node.total for node in kept + pruned], totals[listed])
        chosen += [path for path, node in zip(paths, kept) if node.chosen]
        prefixes, room = paths[: len(kept)], room - sum(node.piece == EOS for node in kept)
    whole = [*found.translation.ids, EOS]
    assert chosen == [whole[: n + 1] for n in range(len(whole))]


def test_each_hypothesis_is_told_why_it_lost():
    """The worked example of note 10, with A and B as the ids 3 and 4, and a beam of 2."""
    table = np.full((5, 5), -np.inf)
    table[[1, 3, 4], 2:] = np.log([[0.1, 0.5, 0.4], [0.3, 0.1, 0.6], [0.7, 0.2, 0.1]])
    log_ps = [table[[1, 0]], table[[3, 4]], table[[4, 0]]]
    log_ps[0][:, EOS] = log_ps[2][1] = -np.inf
    steps = [([0, 0], [3, 4], [0.5, 0.4]), ([0, 1], [4, 2], [0.3, 0.28]), ([0], [2], [0.21])]
    levels = [Level(0, np.array([a]), np.array([b]), np.log([c])) for a, b, c in steps]
    _, second, third = reasons(beam_tree(levels, log_ps, [3, 4]), penalty=1.0, limit=9)
    assert second[1] == (
        "Kept at rank 2 of 6 candidates, with room for 2. It ends here. After the length penalty "
        "its score is -0.6365, and the winner's -0.5202."
    )
    assert second[2] == (
        "Pruned at rank 3 of 6 candidates, with room for 2. "
        "It fell 0.6242 short of the cut-off, -1.2730."
    )
    assert third[0].endswith("its score is -0.5202, the best.")
    early = reasons(beam_tree(levels[:2], log_ps, [4]), penalty=0.0, limit=9)[1][0]
    assert "could reach -1.2040 at most, and the winner had already ended with -1.2730" in early
    assert beam_tree(levels, log_ps, [4, 4]) == []


@pytest.mark.parametrize(
    ("sentence", "target", "message"),
    [
        (" ", None, "sentence is empty"),
        ("\n\x00", None, "sentence is empty"),
        (SENTENCE, "", "target is empty"),
        ("我" * (MOST_PIECES + 1), None, "sentence has 257 pieces"),
        (SENTENCE, "a" * (MOST_PIECES + 1), "target has 257 pieces"),
    ],
)
def test_text_that_cannot_be_shown_is_refused(sentence, target, message):
    with pytest.raises(UserError, match=message):
        explain(translator_of(), sentence, target)


def test_a_diverged_model_is_refused():
    translator = translator_of()
    translator.models[0].combine.weight.value[...] = np.nan
    with pytest.raises(UserError, match="diverged"):
        explain(translator, SENTENCE)
