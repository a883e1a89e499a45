from scratchnmt.study.exercises import scaled_attention


class ScaledAttention(scaled_attention.ScaledAttention):
    def backward(self, dc, cache):
        q, k, v, alpha = cache
        dalpha, root = dc @ v.mT, q.shape[3] ** 0.5
        dscores = alpha * (dalpha - (alpha * dalpha).sum(axis=-1, keepdims=True))
        return dscores @ k / root, dscores.mT @ q / root, alpha.mT @ dc
