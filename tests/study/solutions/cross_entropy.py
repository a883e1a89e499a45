import numpy as np

from scratchnmt.study.exercises import cross_entropy


class CrossEntropy(cross_entropy.CrossEntropy):
    def backward(self, dlosses, cache):
        p, targets = cache
        q = (1 - self.smoothing) * np.eye(p.shape[-1])[targets] + self.smoothing / p.shape[-1]
        return (p - q) * (dlosses * (targets != 0))[..., None]
