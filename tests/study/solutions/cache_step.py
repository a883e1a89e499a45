import numpy as np


def cache_step(q, k, v, keys, values, ancestors, t, heads, parents):
    rows, steps = len(q), np.arange(t + 1)
    keys[t], values[t], ancestors[:, t] = k, v, np.arange(rows)
    own = steps, ancestors[:, : t + 1]
    past_k, past_v = (table[own].reshape(rows, t + 1, heads, -1) for table in (keys, values))
    e = np.einsum("ran,rsan->ras", q.reshape(rows, heads, -1), past_k) / past_k.shape[3] ** 0.5
    alpha = np.exp(e) / np.exp(e).sum(axis=2, keepdims=True)
    contexts = np.einsum("ras,rsan->ran", alpha, past_v).reshape(q.shape)
    return keys, values, contexts, ancestors[parents]
