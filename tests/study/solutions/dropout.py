from scratchnmt.study.exercises import dropout


class Dropout(dropout.Dropout):
    def backward(self, dy, mask):
        return dy if mask is None else dy * mask
