"""Arguments for every `@fusable` function, at sizes that are no multiples of 32."""

from importlib import import_module
from pathlib import Path

import numpy as np

from scratchnmt.backend import make_key


def own_cases(dtype, wide):
    """Lists of arguments, by function. `wide` rows need several warps, and several blocks."""
    rng = np.random.default_rng(0)
    T, B, S, H, V = (3, 2, 45, 531, 2103) if wide else (4, 3, 5, 7, 11)
    N, D = 3 * T * B + 50 * wide, 2 * H + 1

    def real(*shape, scale=1.0):
        return (scale * rng.standard_normal(shape)).astype(dtype)

    def reals(count, *shape):
        return [real(*shape) for _ in range(count)]

    def unit(*shape):
        return rng.random(shape).astype(dtype)

    def ints(*values):
        return np.array(values, np.int32)

    def lengths(longest):
        return ints(*[longest, 1, longest - 2][:B])

    def alpha():
        weights = unit(B, S) * (np.arange(S) < lengths(S)[:, None])
        return weights / weights.sum(axis=1, keepdims=True)

    def keys():
        return real(B, S, H, scale=H**-0.5)

    ids = rng.integers(0, 9, N, np.int32)
    targets = ints(V - 1, 0, 4, 1)
    ties = rng.integers(-3, 3, (4, V)).astype(dtype)
    values, queries = real(B, S, D, scale=D**-0.5), (B, 3 * B)
    flat = 5003 if wide else 13

    def updates(settings):
        return [
            [*reals(2, flat), unit(flat), unit(flat), average, np.array([norm], dtype), settings]
            for average, norm in [(None, 0.5), (real(flat), 40), (None, np.inf), (None, np.nan)]
        ]

    def top(logits, banned, reserved, ngram, k):
        owed = ints(0, 0, 2, 1) * (len(reserved) > 0)
        counts = ints(1, 1, 1, 0), banned, reserved, owed, ints(4, 4, 4, 4), ints(9, 4, 5, 9)
        paths = np.tile(ints(5, 6, 8, 5, 0), (4, 1))
        return [logits, *counts, paths, ngram, np.zeros((4, k), np.int32), real(4, k)]

    def beams(K, k):
        """Three sentences: one with every slot live, one with few, and one that has finished."""
        candidates = rng.permuted(np.tile(np.arange(2, 2 + k, dtype=np.int32), (3, K, 1)), axis=2)
        log_p = -np.sort(rng.integers(1, 6, (3, K, k)), axis=2).astype(dtype)  # with ties
        log_p[1, :, 1:] = -np.inf
        live = np.arange(K) < ints(K, 2, 0)[:, None]
        pieces, owed, parents = rng.integers(0, 4, (3, 3, K), np.int32)
        totals, room = (
            -rng.integers(0, 3, (3, K)).astype(float),
            np.repeat([[K], [K - 1], [0]], K, 1),
        )
        counts = live.astype(np.int32), owed, np.full((3, K), 6, np.int32), room.astype(np.int32)
        return [
            candidates,
            log_p,
            ints(4, 3),
            pieces,
            totals,
            *counts,
            parents,
            np.zeros((4, 3, K, 3)),
        ]

    return {
        "adadelta_update": updates(np.array([5, 0.99, 0.1, 0.7, 0.95, 1e-6])),
        "adam_update": [
            *updates(np.array([5, 0.99, 0.1, 0.01, 0.9, 0.999, 1e-8, 0.5, 0.9])),
            *updates(np.array([np.inf, 1, 1, 0.01, 0.9, 0.999, 1e-8, 0, 0])),
        ],
        "additive_attention_backward": [
            [
                *(real(B, D), real(B, H), keys(), real(H), values, alpha()),
                *(real(B, S), real(B, H), keys(), real(B, H)),
            ]
        ],
        "additive_attention_forward": [
            [real(R, H), keys(), real(H, scale=0.3), values, lengths(S), real(R, S), real(R, D)]
            for R in queries
        ],
        "attention_backward": [[real(B, D), keys(), values, alpha(), real(B, S), real(B, H)]],
        "attention_forward": [
            [real(R, H), keys(), values, lengths(S), real(R, S), real(R, D)] for R in queries
        ],
        "consistency_forward": [[*real(2, 4, V, scale=3), targets, real(4), *reals(2, 4, V)]],
        "conv1d_fold": [[real(T, B, H, K), lengths(T), real(T, B, H)] for K in (1, 2, 3, 6)],
        "conv1d_unfold": [[real(T, B, H), lengths(T), real(T, B, H, K)] for K in (1, 2, 3, 6)],
        "cross_entropy_backward": [
            [real(4), unit(4, V), targets, share, ignored, real(4, V)]
            for share, ignored in [(0, 0), (0.1, 0), (0.1, -1)]
        ],
        "cross_entropy_forward": [
            [real(4, V, scale=scale), targets, share, ignored, real(4, V), real(4)]
            for share, scale, ignored in [(0, 1, 0), (0.1, 1, -1), (0.1, 100, 0)]
        ],
        "dropout_mask": [
            [make_key(2**32 - 5, 77, 3), 4, 0.3, real(T, B, units)] for units in (1, H)
        ],
        "embedding_backward": [[real(N, H), ids, scale, real(11, H)] for scale in (1, 2.5)],
        "embedding_forward": [[real(11, H), ids, 2.5, real(N, H)]],
        "extend_beams": [beams(4, 4), beams(37 if wide else 5, 3)],
        "extend_paths": [
            [
                rng.integers(0, 9, (3, S), np.int32),
                ints(2, 2, 0),
                ints(7, 8, 9),
                ints(3, 3, 3),
                np.zeros((3, S), np.int32),
            ]
        ],
        "final_state_backward": [[real(B, H), lengths(T), real(T + 1, B, H)]],
        "final_state_forward": [[real(T + 1, B, H), lengths(T), real(B, H)]],
        "flush_tiny": [[real(flat), 0.5]],
        "gradient_norm": [[real(flat), real(1)]],
        "gru_cell_backward": [
            [real(B, H), unit(B, 3 * H), *reals(2, B, H), *reals(2, B, 3 * H), real(B, H)]
        ],
        "gru_cell_forward": [[*reals(2, B, 3 * H), real(B, H), real(B, 3 * H), real(B, H)]],
        "layer_norm_backward": [[real(B, H), real(H), real(B, H), unit(B), real(B, H)]],
        "layer_norm_forward": [[real(B, H) + 3, *reals(2, H), real(B, H), real(B), real(B, H)]],
        "log_softmax": [[real(4, V, scale=30)]],
        "lstm_cell_backward": [
            [*reals(2, B, H), unit(B, 4 * H), *reals(2, B, H), real(B, 4 * H), real(B, H)]
        ],
        "lstm_cell_forward": [
            [real(B, 4 * H, scale=scale), real(B, H), real(B, 4 * H), *reals(3, B, H)]
            for scale in (1, 200)
        ],
        "maxout_backward": [[real(B, H), real(B, 2 * H).round(), real(B, 2 * H)]],
        "maxout_forward": [[real(B, 2 * H), real(B, H)]],
        "reverse_sentences": [[real(T, B, H), lengths(T), real(T, B, H)]],
        "tanh_dropout_backward": [
            [*reals(2, B, H), mask, real(B, H)] for mask in (None, unit(B, H))
        ],
        "tanh_then_dropout": [[real(B, H), mask, *reals(2, B, H)] for mask in (None, unit(B, H))],
        "top_k": [
            top(real(4, V), ints(0, 1, 3), ints(), 0, 11),
            top(real(4, V), ints(0, 1, 4), ints(4, 7), 2, 11),
            top(ties, ints(), ints(), 1, 5),
        ],
    }


def cases(dtype, wide):
    """The lists above, and those that a file named cases_*.py beside this one adds."""
    found = own_cases(dtype, wide)
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        found |= import_module(f"tests.backend.{path.stem}").cases(dtype, wide)
    return found


USED_UP = {"top_k": {0}}
"""The arguments, by position, in which a function may leave anything."""
