"""Arguments for the `@fusable` functions of the Transformer."""

import numpy as np

from scratchnmt.layers.scaled_attention import softmax


def cases(dtype, wide):
    rng = np.random.default_rng(0)
    B, A, T, S, n, d = (1, 2, 2, 37, 133, 531) if wide else (2, 3, 4, 5, 3, 7)
    R, room, lengths = 3, S + 2, np.array([S - 1, 1][:B], np.int32)

    def reals(count, *shape):
        return list(rng.standard_normal((count, *shape)).astype(dtype))

    def like_q(count):
        return reals(count, B, A, T, n)

    def like_k(count):
        return reals(count, B, A, S, n)

    def like_alpha(count):
        return [softmax(scores) for scores in reals(count, B, A, T, S)]

    def search(position):
        ancestors = rng.integers(0, R + 1, (R, room), np.int32)
        past = [*reals(2, room, R + 1, A, n), ancestors, np.array([position], np.int32)]
        return [*reals(3, R, A, n), *past, *reals(1, R, A, room), *reals(1, R, A, n)]

    return {
        "add_dropped": [reals(4, T, d), [*reals(2, T, d), None, *reals(1, T, d)]],
        "bias_then_relu": [[*reals(1, T, d), *reals(1, d), *reals(1, T, d)]],
        "cached_attention": [search(0), search(room - 1)],
        "keys_values_backward": [[*like_q(2), *like_alpha(2), *like_k(2)]],
        "queries_backward": [[*like_q(1), *like_k(2), *like_alpha(2), *like_q(1)]],
        "relu_backward": [reals(3, T, d)],
        "scaled_attention_forward": [
            [*like_q(1), *like_k(2), *masks, *like_alpha(1), *like_q(1)]
            for masks in [(lengths, False), (None, True), (lengths, True)]
        ],
        "sinusoids": [[first, *reals(1, T, d)] for first in (None, np.array([4000], np.int32))],
    }
