"""Batches are padded so that few shapes are traced, and the padding changes no gradient."""

import numpy as np

from scratchnmt.backend import make_key
from scratchnmt.backend.fusion import kept
from scratchnmt.models import Loss
from scratchnmt.text.batches import epoch_batches, make_batch
from scratchnmt.training.step import with_fewer_shapes
from tests.tiny import assert_close, tiny_model


def test_long_sentences_come_in_few_shapes():
    rng = np.random.default_rng(0)
    targets = rng.integers(25, 200, 3000)
    sources = (targets * rng.uniform(0.7, 1.4, len(targets))).astype(int)
    batches = [
        make_batch(*([[4] * n for n in side[rows]] for side in (sources, targets)))
        for rows in epoch_batches(sources, targets, 0, 700, rng)
    ]
    padded = [with_fewer_shapes(batch, weights=10**6) for batch in batches]
    before, after = ({(b.source.shape, len(b.target)) for b in each} for each in (batches, padded))
    assert len(after) < len(before) / 5
    assert sum(b.target.size for b in padded) < 1.2 * sum(b.target.size for b in batches)


def test_padding_every_axis_changes_no_gradient():
    batch = make_batch([[4, 5, 6] * 3] * 9, [[5, 4] * (5 + n) for n in range(9)])
    padded, gradients = with_fewer_shapes(batch, weights=1), []
    assert padded.source.shape == (12, 10) and len(padded.target) == 29
    for each in batch, padded:
        loss = Loss(model := tiny_model("luong-options"))
        losses, cache = loss.forward(each, make_key(1))
        loss.backward(np.ones_like(losses), cache)
        gradients.append(np.concatenate([p.grad.ravel() for p in model.parameters().values()]))
    assert_close(*gradients, 1e-9)


def test_a_full_store_forgets_only_its_oldest_program(monkeypatch):
    monkeypatch.setattr(kept, "KEPT_WORDS", 2500)
    programs = kept.Programs()
    for key in "abcd":
        programs.find(key, (), lambda: None)
    assert list(programs.by_key) == ["b", "c", "d"]
