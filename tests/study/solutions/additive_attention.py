import numpy as np

from scratchnmt.study.exercises import additive_attention


class AdditiveAttention(additive_attention.AdditiveAttention):
    def backward(self, dcontexts, cache):
        states, g, alpha = cache
        dalpha = np.einsum("tbd,sbd->tbs", dcontexts, states)
        dscores = alpha * (dalpha - (alpha * dalpha).sum(axis=-1, keepdims=True))
        self.v.grad += np.einsum("tbs,tbsh->h", dscores, g)
        da = dscores[..., None] * self.v.value * (1 - g**2)
        dkeys = da.sum(axis=0).swapaxes(0, 1)
        self.key_projection.weight.grad += np.einsum("sbh,sbd->hd", dkeys, states)
        dstates = np.einsum("tbs,tbd->sbd", alpha, dcontexts)
        return da.sum(axis=2), dstates + dkeys @ self.key_projection.weight.value
