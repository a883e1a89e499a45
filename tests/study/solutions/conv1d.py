import numpy as np

from scratchnmt.study.exercises import conv1d


class Conv1d(conv1d.Conv1d):
    def backward(self, dy, cache):
        windows, lengths = cache
        steps = len(dy)
        self.weight.grad += np.einsum("tbo,tbik->oik", dy, windows)
        self.bias.grad += dy.sum(axis=(0, 1))
        dwindows = np.einsum("tbo,oik->tbik", dy, self.weight.value)
        dpadded = np.zeros((steps + self.width - 1, *windows.shape[1:3]))
        for k in range(self.width):
            dpadded[k : k + steps] += dwindows[..., k]
        return (
            dpadded[self.left : self.left + steps]
            * (np.arange(steps)[:, None] < lengths)[..., None]
        )
