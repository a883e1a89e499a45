import numpy as np

from scratchnmt.study.exercises import attention


class Attention(attention.Attention):
    def backward(self, dcontexts, cache):
        queries, states, keys, alpha = cache
        dalpha = np.einsum("tbd,sbd->tbs", dcontexts, states)
        dscores = alpha * (dalpha - (alpha * dalpha).sum(axis=-1, keepdims=True))
        dkeys = np.einsum("tbs,tbh->sbh", dscores, queries)
        dstates = np.einsum("tbs,tbd->sbd", alpha, dcontexts)
        dstates += self.key_projection.backward(dkeys, states)
        return np.einsum("tbs,sbh->tbh", dscores, keys), dstates
