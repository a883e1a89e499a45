from itertools import product

import numpy as np
import pytest

from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.models import Context, Luong
from scratchnmt.text.batches import make_batch
from scratchnmt.text.ids import BOS, EOS, PAD, UNK
from tests.tiny import FORMS, SOURCES, assert_close, randomised, softmax, tiny_model

PIECES = (3, 4, 5)  # all that a tiny model can write, besides </s>
LIMITS = [4, 2, 3, 4]
WIDE = 200  # there are 120 translations of up to 4 pieces
LONG = [9, 5, 12, 7]


def ensemble(forms):
    return [tiny_model(form, seed) for seed, form in enumerate(forms.split("+"))]


def log_probabilities(models, source, targets):
    """(T, B, V): the logarithm of the models' mean prediction, by the training code."""
    batch = make_batch([source] * len(targets), targets)
    return np.log(np.mean([softmax(model.forward(batch, None)[0]) for model in models], axis=0))


def exhaustive(models, source, limit, penalty):
    """Every translation as (score, log-probability, ids), best first."""
    targets = [list(ids) for n in range(1, limit + 1) for ids in product(PIECES, repeat=n)]
    log_p, found = log_probabilities(models, source, targets), []
    for row, ids in enumerate(targets):
        total = sum(log_p[t, row, piece] for t, piece in enumerate([*ids, EOS]))
        found.append((total / (len(ids) + 1) ** penalty, total, ids))
    return sorted(found, reverse=True)


def naive_beam(models, source, limit, size, penalty):
    """The search for one sentence, with lists, and without stopping early."""
    live, ended = [(0.0, [])], []
    for t in range(limit + 1):
        allowed = [EOS] * (t > 0) + list(PIECES) * (t < limit)
        log_p = log_probabilities(models, source, [ids for _, ids in live])[t]
        grown = [(total + p[i], [*ids, i]) for (total, ids), p in zip(live, log_p) for i in allowed]
        kept = sorted(grown, reverse=True)[: size - len(ended)]
        ended += [(s / len(ids) ** penalty, s, ids[:-1]) for s, ids in kept if ids[-1] == EOS]
        live = [(total, ids) for total, ids in kept if ids[-1] != EOS]
        if not live:
            break
    return sorted(ended, reverse=True)


def assert_found(hypotheses, expected):
    assert [h.ids for h in hypotheses] == [ids for _, _, ids in expected]
    numbers = [(h.score, h.log_probability) for h in hypotheses]
    assert_close(numbers, [item[:2] for item in expected], 1e-9)


@pytest.mark.parametrize("penalty", [0.0, 1.0])
@pytest.mark.parametrize("forms", [*FORMS, "luong+luong", "luong+plain+bahdanau-options"])
def test_a_wide_beam_equals_exhaustive_search(forms, penalty):
    models = ensemble(forms)
    expected = [exhaustive(models, *pair, penalty) for pair in zip(SOURCES, LIMITS)]
    for n_best in (1, 5, WIDE):
        found = BeamSearch(models, WIDE, penalty, n_best).run(SOURCES, LIMITS)
        for hypotheses, everything in zip(found, expected, strict=True):
            assert_found(hypotheses, everything[:n_best])


@pytest.mark.parametrize("penalty", [0.0, 1.0])
@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("forms", ["luong-options", "plain", "bahdanau+luong"])
def test_a_narrow_beam_prunes_as_the_naive_search_does_whatever_n_best_is(forms, size, penalty):
    models = ensemble(forms)
    expected = [naive_beam(models, *pair, size, penalty) for pair in zip(SOURCES, LONG)]
    for n_best in range(1, size + 1):
        found = BeamSearch(models, size, penalty, n_best).run(SOURCES, LONG)
        for hypotheses, ended in zip(found, expected, strict=True):
            assert_found(hypotheses, ended[:n_best])


@pytest.mark.parametrize("penalty", [0.0, 1.0])
@pytest.mark.parametrize("form", FORMS)
def test_a_translation_does_not_depend_on_its_batch(form, penalty):
    search = BeamSearch([tiny_model(form)], 4, penalty, n_best=3)
    for source, limit, together in zip(SOURCES, LONG, search.run(SOURCES, LONG), strict=True):
        (alone,) = search.run([source], [limit])
        assert_found(together, [(h.score, h.log_probability, h.ids) for h in alone])


def test_banned_pieces_never_appear():
    search = BeamSearch([tiny_model()], WIDE, n_best=WIDE, banned=(PAD, BOS, UNK))
    (found,) = search.run(SOURCES[:1], [2])
    assert sorted(h.ids for h in found) == [[4], [4, 4], [4, 5], [5], [5, 4], [5, 5]]


def test_the_search_stops_once_nothing_can_overtake_the_best():
    _, levels = BeamSearch([tiny_model()], WIDE).run_with_tree(SOURCES, [100] * len(SOURCES))
    assert len(levels) < 10


def test_a_reserved_id_is_written_once_if_the_source_has_it_and_otherwise_never():
    model = tiny_model()
    search = BeamSearch([model], WIDE, n_best=WIDE, reserved=(4, 5))
    for source, found in zip(SOURCES, search.run(SOURCES, [3] * 4), strict=True):
        wanted = [int(piece in source) for piece in (4, 5)]
        everything = exhaustive([model], source, 3, 0.0)
        assert_found(found, [e for e in everything if [e[2].count(4), e[2].count(5)] == wanted])


def test_a_greedy_search_writes_what_it_owes_even_beyond_its_limit():
    ((found,),) = BeamSearch([tiny_model()], 1, reserved=(4, 5)).run([[5, 4]], [1])
    assert sorted(found.ids) == [4, 5]


@pytest.mark.parametrize("n", [1, 2])
def test_no_run_of_n_pieces_is_repeated(n):
    def repeats(ids):
        grams = [tuple(ids[start : start + n]) for start in range(len(ids) - n + 1)]
        return len(set(grams)) < len(grams)

    model = tiny_model()
    (found,) = BeamSearch([model], WIDE, n_best=WIDE, no_repeat_ngram=n).run(SOURCES[:1], [4])
    assert_found(found, [e for e in exhaustive([model], SOURCES[0], 4, 0.0) if not repeats(e[2])])


class Rereading(Luong):
    """Its search state is a list of all pieces so far, which grows, and which it reads afresh."""

    def start(self, source, lengths):
        memory, first = super().start(source, lengths)
        return Context(memory, {"first": first, "ids": []})

    def advance(self, previous, context):
        state = context.state | {"ids": [*context.state["ids"], previous.copy()]}
        y, _ = self.target_words.forward(np.array(state["ids"]), None)
        return self.decode(y, Context(context.memory, state["first"]), None)[0][-1], state

    def reorder(self, state, rows):
        return {"first": state["first"][:, rows], "ids": [ids[rows] for ids in state["ids"]]}


def test_a_model_may_own_a_search_state_that_grows():
    stock = tiny_model()
    own = randomised(Rereading(stock.config))
    for found, expected in zip(*(BeamSearch([m], 3, 1.0).run(SOURCES, LONG) for m in (own, stock))):
        assert_found(found, [(h.score, h.log_probability, h.ids) for h in expected])


def test_a_level_keeps_nothing_of_what_was_pruned():
    _, levels = BeamSearch([tiny_model()], 50).run_with_tree(SOURCES[:1], [9])
    assert all(array.size <= 50 for level in levels for array in level)
