"""What `scratchnmt gradcheck` checks: every layer and every model, on a small ragged batch."""

from typing import Any, NamedTuple, cast

import numpy as np

from scratchnmt import layers
from scratchnmt.backend import Array, make_key
from scratchnmt.checking.gradcheck import Probe
from scratchnmt.layers.additive_attention import ProjectingAdditiveAttention
from scratchnmt.layers.relative_attention import RelativePositions as Relative
from scratchnmt.models import ARCHITECTURES, EncoderDecoder, Loss, ModelConfig, RDropLoss
from scratchnmt.text.batches import make_batch


class Check(NamedTuple):
    """`kind(*arguments).forward(*inputs)` is the function to differentiate."""

    variant: str
    kind: type[layers.Layer]
    arguments: tuple[Any, ...]
    inputs: tuple[Any, ...]

    def probe(self) -> Probe:
        return Probe(self.kind(*self.arguments), self.inputs)


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape)


KEY = make_key(seed=1, step=2, first_row=3)
LENGTHS = np.array([4, 1, 3], np.int32)
X = noise(4, 3, 5)  # (T, B, units); its padding is not zero, so reading it shows
EVEN = X[..., :4].copy()  # which can be cut into two heads
Q, K, V = np.random.default_rng(0).standard_normal((3, 3, 2, 4, 3))  # (B, A, T, n)
IDS = np.array([[4, 2, 1], [2, 0, 2], [3, 0, 4], [2, 0, 0]], np.int32)  # with repeats and padding
BATCH = make_batch([[4, 5, 4, 6], [6], [5, 3]], [[4, 4], [5, 3, 4], [5]])
LONG_BATCH = make_batch(
    [np.random.default_rng(n).integers(3, 6, n) for n in (25, 2, 13)],
    [np.random.default_rng(n).integers(3, 6, n) for n in (7, 19, 1)],
)
"""Long enough for a window, a position or a cache that grows to matter."""

EVERY_OPTION: dict[str, Any] = {
    "encoder_layers": 2,
    "layer_norm": True,
    "tie_embeddings": True,
    "scale_embeddings": True,
    "embedding_dropout": 0.1,
    "encoder_dropout": 0.1,
    "word_dropout": 0.1,
}


def tiny_config(kind: type[EncoderDecoder], **changes: Any) -> ModelConfig:
    """A configuration small enough to nudge every weight of. A change may name any option."""
    settings: dict[str, Any] = {"embed_size": 3, "hidden_size": 2, "dropout": 0.2} | changes
    own = {name: settings.pop(name) for name in kind.OPTIONS if name in settings}
    name = next((name for name in ARCHITECTURES if ARCHITECTURES[name] is kind), kind.__name__)
    return ModelConfig(7, 7 if own.get("share_embeddings") else 6, name, **settings, own=own)


def model_checks(kind: type[EncoderDecoder]) -> list[Check]:
    """Each form in `kind.CHECKS`, and the first of them also with every option and R-Drop."""
    checks, make = [], cast(Any, kind)
    for form in kind.CHECKS:
        told = {name: value for name, value in form.items() if not name.endswith("size")}
        label = "".join(f"{name.replace('_', ' ')} {value}, " for name, value in told.items())
        model = make(tiny_config(kind, **form))
        checks.append(Check(f"{label}as published", Loss, (model,), (BATCH, KEY)))
        if form is kind.CHECKS[0]:
            model = make(tiny_config(kind, **EVERY_OPTION | form))
            checks.append(Check(f"{label}every option", RDropLoss, (model, 0.1, 0.7), (BATCH, KEY)))
    return checks


def recurrent_checks(cell: type[layers.LSTM | layers.GRU]) -> list[Check]:
    return [
        Check("", cell, (5, 2), (X, LENGTHS)),
        Check("initial state", cell, (5, 2), (X, LENGTHS, noise(cell.STATES, 3, 2))),
    ]


CHECKS: dict[str, list[Check]] = {
    "linear": [
        Check("", layers.Linear, (5, 2), (X,)),
        Check("no bias", layers.Linear, (5, 2, False), (X,)),
    ],
    "embedding": [Check("", layers.Embedding, (6, 2, 1.5), (IDS,))],
    "conv1d": [Check(f"width {k}", layers.Conv1d, (5, 2, k), (X, LENGTHS)) for k in (1, 2, 3, 6)],
    "lstm": recurrent_checks(layers.LSTM),
    "gru": recurrent_checks(layers.GRU),
    "bidirectional": [
        Check(cell.__name__, layers.Bidirectional, (cell, 5, 2), (X, LENGTHS))
        for cell in (layers.LSTM, layers.GRU)
    ],
    "attention": [Check("", layers.Attention, (5, 2), (noise(6, 3, 2), X, LENGTHS))],
    "additive_attention": [
        Check("", layers.AdditiveAttention, (5, 2), (noise(6, 3, 2), X, LENGTHS))
    ],
    "dropout": [
        Check("", layers.Dropout, (0.3,), (X, KEY)),
        Check("whole vectors", layers.Dropout, (0.3, 1, True), (X, KEY)),
        Check("no key", layers.Dropout, (0.3,), (X, None)),
    ],
    "cross_entropy": [
        Check("", layers.CrossEntropy, (), (X, IDS)),
        Check("smoothing", layers.CrossEntropy, (0.1,), (X, IDS)),
    ],
    "maxout": [Check("", layers.Maxout, (), (noise(4, 3, 6),))],
    "layer_norm": [Check("", layers.LayerNorm, (5,), (X,))],
    "consistency": [Check("", layers.Consistency, (), (noise(4, 6, 5), IDS.repeat(2, axis=1)))],
    "dot_attention": [
        Check("", layers.DotAttention, (0.7,), (noise(6, 3, 2), noise(4, 3, 4), LENGTHS))
    ],
    "projecting_attention": [
        Check("", ProjectingAdditiveAttention, (5, 2), (noise(6, 3, 2), X, LENGTHS))
    ],
    "positions": [Check("", layers.Positions, (), (X,))],
    "scaled_attention": [
        Check("", layers.ScaledAttention, (), (Q[:, :, :2].copy(), K, V, LENGTHS)),
        Check("causal", layers.ScaledAttention, (True,), (Q, K, V)),
    ],
    "self_attention": [
        Check("", layers.SelfAttention, (5,), (X, LENGTHS)),
        Check("two heads", layers.SelfAttention, (4, 2), (EVEN, LENGTHS)),
        Check("causal", layers.SelfAttention, (4, 2, True), (EVEN,)),
    ],
    "cross_attention": [
        Check("", layers.CrossAttention, (4, 2), (X[:2, :, 1:].copy(), EVEN, LENGTHS))
    ],
    "feedforward": [Check("", layers.FeedForward, (5, 7), (X,))],
    "rms_norm": [Check("", layers.RMSNorm, (5,), (X,))],
    "relative_attention": [
        Check("positions", Relative, (2, 6, 3), (IDS - 2,)),
        Check("no bias", layers.RelativeAttention, (), (Q[:, :, :2].copy(), K, V, LENGTHS)),
        Check("", layers.RelativeAttention, (Relative(2, 6, 3),), (Q, K, V, LENGTHS)),
        Check(
            "causal",
            layers.RelativeAttention,
            (Relative(2, 4, 3, True),),
            (Q, K, V),
        ),
    ],
    "gates": [
        Check("swish", layers.SwishFeedForward, (5, 7), (X,)),
        Check("gated", layers.GatedFeedForward, (5, 7), (X,)),
    ],
    "rotary": [
        Check("", layers.RotaryAttention, (4,), (EVEN, LENGTHS)),
        Check("causal", layers.RotaryAttention, (4, 2, True), (EVEN,)),
    ],
    "low_rank": [
        Check("embedding", layers.LowRankEmbedding, (layers.LowRank(noise(6, 3), 2), 1.5), (IDS,)),
        Check("", layers.LowRank, (noise(3, 5), 2, layers.Parameter(3)), (X,)),
    ],
    **{name: model_checks(kind) for name, kind in ARCHITECTURES.items()},
}
"""By name: that of the layer's file, or of the architecture."""
