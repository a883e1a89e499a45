import numpy as np

from scratchnmt.study.exercises import bidirectional
from scratchnmt.study.exercises.bidirectional import flipped


class Bidirectional(bidirectional.Bidirectional):
    def backward(self, dy, cache):
        (doutputs, dfinal), (right_cache, left_cache, lengths) = dy, cache
        (dright, dleft), finals = np.split(doutputs, 2, axis=-1), np.split(dfinal, 2, axis=-1)
        dx_right, _ = self.rightward.backward((dright, finals[0]), right_cache)
        dx_left, _ = self.leftward.backward((flipped(dleft, lengths), finals[1]), left_cache)
        return dx_right + flipped(dx_left, lengths)
