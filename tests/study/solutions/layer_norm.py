from scratchnmt.study.exercises import layer_norm


class LayerNorm(layer_norm.LayerNorm):
    def backward(self, dy, cache):
        x_hat, r = cache
        self.gain.grad += (dy * x_hat).sum(axis=(0, 1))
        self.bias.grad += dy.sum(axis=(0, 1))
        d = dy * self.gain.value
        return r * (d - d.mean(-1, keepdims=True) - x_hat * (d * x_hat).mean(-1, keepdims=True))
