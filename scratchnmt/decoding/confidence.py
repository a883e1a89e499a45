"""The probability that a translation is usable, by logistic regression on what the model did.

Derivation: derivations/34-confidence.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, current, fixed_weights
from scratchnmt.decoding.scoring import CROSS_ENTROPY, device_batches
from scratchnmt.decoding.translation import Translation
from scratchnmt.models import EncoderDecoder
from scratchnmt.text.batches import Batch
from scratchnmt.text.tokenizer_base import SPACE

DEFAULT_WEIGHTS = {
    "constant": -1.4,
    "probability": 5.3,
    "by_character": 1.3,
    "first": 0.2,
    "piece_length": 0.8,
    "whole_words": -2.7,
    "coverage": 1.1,
    "rare": -0.7,
}
"""For a model that was not calibrated. They were fitted to two small models of Tatoeba."""
PULL = 10.0  # of the defaults on a fit, as λ in (34.6)
NEWTON_STEPS = 25


class Evidence(NamedTuple):
    """What the model did as it wrote one sentence."""

    log_probabilities: Array  # of each piece, and of </s>
    coverage: Array | None  # the attention that each source piece had in all


def _along(model: EncoderDecoder, batch: Batch) -> tuple[Array, Array | None]:
    logits, cache = model.forward(batch, None)
    return CROSS_ENTROPY.forward(logits, batch.target[1:])[0], model.attention_weights(
        cache.decoder
    )


def evidence(models: Sequence[EncoderDecoder], found: Sequence[Translation]) -> list[Evidence]:
    """One pass along each translation. An ensemble's members are averaged."""
    result, to_host = [Evidence(np.zeros(1), None)] * len(found), current().to_host
    with fixed_weights():
        for rows, batch in device_batches([t.source_ids for t in found], [t.ids for t in found]):
            logs, alphas = [], []
            for model in models:
                losses, alpha = current().run(_along, model, batch)
                logs.append(-to_host(losses))
                alphas += [] if alpha is None else [to_host(alpha)]
            mean = np.logaddexp.reduce(logs, dtype=np.float64) - np.log(len(models))  # (10.5)
            weights = np.mean(alphas, axis=0) if alphas else None
            for column, row in enumerate(rows):
                written, read = len(found[row].ids), len(found[row].source_ids)
                had = None if weights is None else weights[:written, column, :read].sum(0)  # (34.3)
                result[row] = Evidence(mean[: written + 1, column], had)
    return result


def features(found: Translation, seen: Evidence, rare: float, usual_length: float) -> list[float]:
    """In the order of DEFAULT_WEIGHTS. `usual_length` is that of the vocabulary's pieces."""
    logs = np.nan_to_num(seen.log_probabilities, nan=-20).clip(-20, 0)
    lengths = np.array([min(len(piece.strip(SPACE)), 12) for piece in found.pieces] + [0.01])
    lengths /= usual_length
    broken = sum(piece[:1].islower() for piece in found.pieces[1:])  # no space before it
    coverage = np.ones(1) if seen.coverage is None else np.nan_to_num(seen.coverage)
    return [
        1.0,
        np.exp(logs).mean(),  # (34.2)
        logs @ lengths / lengths.sum(),
        logs[0],
        lengths.mean(),
        1 - broken / len(logs),
        np.minimum(coverage, 1).mean(),
        rare,
    ]


def probability(x: Array, weights: Array) -> Array:
    return 1 / (1 + np.exp(-np.clip(x @ weights, -30, 30)))  # (34.4)


def fit(x: Array, y: Array, prior: Array, pull: float = PULL) -> Array:
    """The weights that minimise (34.6) for features x (N, F) and labels y (N,) between 0 and 1."""
    penalty = pull * np.where(x.var(axis=0) > 1e-9, x.var(axis=0), 1.0)
    penalty[0] = 0.01  # the constant is nearly free
    w = prior.copy()
    for _ in range(NEWTON_STEPS):
        p = probability(x, w)
        gradient = x.T @ (p - y) + penalty * (w - prior)  # (34.7)
        hessian = (x.T * (p * (1 - p))) @ x + np.diag(penalty)  # (34.8)
        step = np.linalg.solve(hessian, gradient)
        w -= step / max(1, np.abs(x @ step).mean())  # far from the minimum a whole step overshoots
    return w
