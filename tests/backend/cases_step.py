"""Arguments for the `@fusable` functions of the training step and the loss scale."""

import itertools

import numpy as np


def cases(dtype, wide):
    rng, count = np.random.default_rng(0), 2103 if wide else 11

    def one(value):
        return np.array([value], dtype)

    losses = rng.random(count).astype(dtype)
    losses[3:5] = np.inf, np.nan
    states = list(itertools.product([0.7, np.inf, np.nan], [1, 4, 64]))
    return {
        "start_backward": [[losses, one(0.3), one(8), np.arange(5.0), np.zeros_like(losses)]],
        "count_update": [[one(norm), one(scale), np.arange(5.0)] for norm, scale in states],
        "unscale": [[losses, one(1024)]],
        "adjust_scale": [
            [one(norm), 5, 64.0, one(scale), np.array([calm], np.int32)]
            for (norm, scale), calm in itertools.product(states, [3, 4])
        ],
    }
