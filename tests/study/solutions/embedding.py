import numpy as np

from scratchnmt.study.exercises import embedding


class Embedding(embedding.Embedding):
    def backward(self, dy, ids):
        np.add.at(self.weight.grad, ids, self.scale * dy)
