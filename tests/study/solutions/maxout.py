import numpy as np

from scratchnmt.study.exercises import maxout


class Maxout(maxout.Maxout):
    def backward(self, dy, x):
        first_won = x[..., 0::2] >= x[..., 1::2]
        return np.stack([dy * first_won, dy * ~first_won], axis=-1).reshape(x.shape)
