import numpy as np

from scratchnmt.study.exercises import self_attention
from scratchnmt.study.exercises.self_attention import join, split


class SelfAttention(self_attention.SelfAttention):
    def backward(self, dy, cache):
        dc = split(self.output.backward(dy, cache.c), self.heads)
        parts = [join(part) for part in self.attention.backward(dc, cache.attention)]
        return self.qkv.backward(np.concatenate(parts, axis=-1), cache.x)
